# The checks that stop a vendor's tool from making a bitstream. Each raises an error if it fails.

set hwres_folder [file dirname [file normalize [info script]]]

# Sets hwres_declared, which maps the name of each kind of redundant register to its flip-flops in the sources.
source [file join $hwres_folder declared.tcl]

proc hwres_write {name text} {
    set file [open [file join $::hwres_folder $name] w]
    puts $file $text
    close $file
}

proc hwres_fail {reason} {
    hwres_write failure.txt $reason
    error "hwres: $reason"
}

# `flip_flops` are the full names of all those in the netlist, such as u_leak/g_twin.b_q_reg[3].
proc hwres_check_copies {flip_flops} {
    dict for {register declared} $::hwres_declared {
        set pattern [format {(^|[/|.\\])%s(_reg)?(\[\d+\])?$} $register]
        set found [llength [lsearch -all -regexp $flip_flops $pattern]]
        if {$found < $declared} {
            hwres_fail "redundant flip-flops were merged: $found of the $declared named $register are left"
        }
    }
    puts "hwres: every redundant flip-flop is in the netlist"
}

# Each argument lists the worst slack in ns at each corner. The least setup slack goes to slack.txt.
proc hwres_check_timing {setup hold} {
    foreach {kind slacks} [list setup $setup hold $hold] {
        if {[llength $slacks] == 0} {
            hwres_fail "timing is missed: no path has a $kind check, so the clock is not constrained"
        }
        set worst($kind) [lindex [lsort -real $slacks] 0]
        if {$worst($kind) < 0} {
            hwres_fail "timing is missed: the worst $kind slack is $worst($kind) ns"
        }
    }
    file delete [file join $::hwres_folder failure.txt]
    hwres_write slack.txt $worst(setup)
}

# Runs in quartus_sta after the fitter, which can merge registers too. Quartus itself would only warn of missed timing.
source [file join [file dirname [info script]] checks.tcl]
project_open hwres
create_timing_netlist
read_sdc

set flip_flops {}
foreach_in_collection register [all_registers] {
    lappend flip_flops [get_register_info -name $register]
}
hwres_check_copies $flip_flops

set slacks [dict create setup {} hold {}]
foreach_in_collection corner [get_available_operating_conditions] {
    set_operating_conditions $corner
    update_timing_netlist
    foreach kind {setup hold} {
        foreach_in_collection path [get_timing_paths -$kind -npaths 1] {
            dict lappend slacks $kind [get_path_info -slack $path]
        }
    }
}
hwres_check_timing [dict get $slacks setup] [dict get $slacks hold]
project_close

# Runs before the bitstream is written. Vivado itself would only warn of missed timing.
source [file join [file dirname [info script]] checks.tcl]
report_timing_summary -file [file join $::hwres_folder timing.rpt]
report_utilization -file [file join $::hwres_folder utilization.rpt]
hwres_check_timing \
    [get_property -quiet SLACK [get_timing_paths -setup -max_paths 1]] \
    [get_property -quiet SLACK [get_timing_paths -hold -max_paths 1]]

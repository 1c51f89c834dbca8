# Runs after synthesis.
source [file join [file dirname [info script]] checks.tcl]
hwres_check_copies [get_property NAME [get_cells -hierarchical -filter {IS_SEQUENTIAL}]]

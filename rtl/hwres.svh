// The macros that the modules share.
`ifndef HWRES_SVH
`define HWRES_SVH

// Stops elaboration with a sentence. Use it as a module item.
`ifdef __ICARUS__
`define HWRES_REQUIRE(label, condition, message) if (!(condition)) begin : label initial $fatal(1, message); end
`else
`define HWRES_REQUIRE(label, condition, message) if (!(condition)) begin : label $error(message); end
`endif

// Goes before the declaration of a redundant register, so that no vendor's tool merges or removes it: dont_touch is
// for Vivado, syn_preserve for Synplify and Gowin's tools, and the rest for Quartus. Yosys needs `keep` on the process.
`define HWRES_PRESERVE (* dont_touch = "true", syn_preserve = 1, preserve, dont_merge, noprune *)

`endif

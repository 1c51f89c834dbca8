// The one macro that the modules share.
`ifndef HWRES_SVH
`define HWRES_SVH

// Stops elaboration with a sentence. Use it as a module item.
`ifdef __ICARUS__
`define HWRES_REQUIRE(label, condition, message) if (!(condition)) begin : label initial $fatal(1, message); end
`else
`define HWRES_REQUIRE(label, condition, message) if (!(condition)) begin : label $error(message); end
`endif

`endif

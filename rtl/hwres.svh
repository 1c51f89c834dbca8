// Macros shared by the modules. PROTECTION is 0 (none), 1 (detect) or 2 (correct).
//
// A name that ends in _q is a flip-flop and `mem` is a memory; nothing else holds state.
// Simulation reaches them by those names to inject faults.
`ifndef HWRES_SVH
`define HWRES_SVH

`include "hwres_protocol.svh"

// Width of a stored word: data, then no check bit, a parity bit, or the bits of a SECDED code.
`define HWRES_CODE(width, protection) \
  ((width) + ((protection) < 2 ? (protection) : (width) <= 11 ? 5 : (width) <= 26 ? 6 : 7))

// Width of the register bus: whole bytes that hold any code word.
`define HWRES_BUS(protection) ((protection) == 2 ? 40 : 32)

// Declares a protected register: drive NAME_d, read NAME, and pass NAME_bad on to an alarm.
`define HWRES_REGISTER(name, width, reset, guard) \
  logic [(width)-1:0] name, name``_d; \
  logic name``_bad; \
  hwres_reg #(.WIDTH(width), .RESET((width)'(reset)), .PROTECTION(PROTECTION), .GUARD(guard)) u_``name ( \
    .clk_i(clk_i), .rst_i(rst_i), .load_i(1'b1), .d_i(name``_d), .q_o(name), .bad_o(name``_bad));

// At `detect`, control is duplicated, data has parity, and what a frame's CRC covers needs nothing.
`define HWRES_CONTROL(name, width) `HWRES_REGISTER(name, width, 0, 2)
`define HWRES_DATA(name, width) `HWRES_REGISTER(name, width, 0, 1)
`define HWRES_COVERED(name, width, reset) `HWRES_REGISTER(name, width, reset, 0)

// Declares a data register that takes `source` when `load` is high, and 0 when `clear` is. Saying so,
// and not in NAME_d, lets synthesis use a flip-flop's own enable and reset in spite of the parity bit.
`define HWRES_CLEARED(name, width, clear, load, source) \
  logic [(width)-1:0] name; \
  logic name``_bad; \
  hwres_reg #(.WIDTH(width), .PROTECTION(PROTECTION), .GUARD(1)) u_``name ( \
    .clk_i(clk_i), .rst_i(rst_i || (clear)), .load_i(load), .d_i(source), .q_o(name), .bad_o(name``_bad));
`define HWRES_HELD(name, width, load, source) `HWRES_CLEARED(name, width, 1'b0, load, source)

// Declares a parity-checked delay line to NAME, which moves while run_i is high. It takes `source`
// when `take` is high, and else 0.
`define HWRES_PIPE_IF(name, width, depth, take, source) \
  logic [(width)-1:0] name; \
  logic name``_bad; \
  /* verilator lint_off PINCONNECTEMPTY */ \
  hwres_pipe #(.WIDTH(width), .DEPTH(depth), .PROTECTION(PROTECTION)) u_``name ( \
    .clk_i(clk_i), .rst_i(rst_i), .run_i(run_i), .take_i(take), .d_i(source), .q_o(name), .taps_o(), \
    .bad_o(name``_bad)); \
  /* verilator lint_on PINCONNECTEMPTY */
`define HWRES_PIPE(name, width, depth, source) `HWRES_PIPE_IF(name, width, depth, 1'b1, source)

// Stops elaboration with a sentence. Use as a module item.
`ifdef __ICARUS__
`define HWRES_REQUIRE(label, condition, message) if (!(condition)) begin : label initial $fatal(1, message); end
`else
`define HWRES_REQUIRE(label, condition, message) if (!(condition)) begin : label $error(message); end
`endif

`endif

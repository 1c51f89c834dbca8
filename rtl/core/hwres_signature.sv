// Folds every state that the core stores into 32 bits, which the host compares with its golden run.
//
// Each word advances a xorshift32 generator by one step, and is then added by XOR. At `detect` the
// signature needs no guard, because an upset in it is a mismatch at the host.
module hwres_signature #(
  parameter int BITS = 16,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic            clk_i,
  input  logic            rst_i,
  input  logic            clear_i,
  input  logic            run_i,    // a step is in progress
  input  logic            retry_i,  // it begins again, so forget the words of this try
  input  logic            fold_i,
  input  logic [BITS-1:0] word_i,
  output logic [31:0]     signature_o,
  output logic            err_o
);
  function automatic logic [31:0] xorshift32(input logic [31:0] seed);
    logic [31:0] work;
    work = seed ^ (seed << 13);
    work = work ^ (work >> 17);
    xorshift32 = work ^ (work << 5);
  endfunction

  struct packed {
    logic value, before_step;
  } err;

  logic [31:0] before_step;
  logic restore;
  logic [31:0] value, value_d;
  hwres_reg #(.WIDTH(32), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_NONE)) u_value (
    .clk_i, .rst_i(rst_i || clear_i), .load_i(fold_i || restore), .d_i(value_d), .q_o(value), .err_o(err.value)
  );
  assign value_d = restore ? before_step : xorshift32(value) ^ 32'(word_i);
  assign signature_o = value;

  if (PROTECTION == hwres_pkg::PROTECTION_CORRECT) begin : g_retry
    hwres_reg #(.WIDTH(32), .PROTECTION(PROTECTION)) u_before_step (
      .clk_i, .rst_i, .load_i(!run_i), .d_i(value), .q_o(before_step), .err_o(err.before_step)
    );
    assign restore = retry_i;
    hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(|err), .err_o);
  end else begin : g_once
    logic unused;
    assign unused = ^{run_i, retry_i};
    assign before_step = '0;
    assign err.before_step = 1'b0;
    assign restore = 1'b0;
    assign err_o = |err;
  end
endmodule

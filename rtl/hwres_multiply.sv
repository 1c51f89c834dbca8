// A signed multiplier with registers on both sides: product_o follows a_i and b_i by two cycles.
//
// The operands carry parity, since a residue misses a wrong operand whenever the other is a
// multiple of 3. The product is checked modulo 3. bad_o comes one cycle after the error.
`include "hwres.svh"
module hwres_multiply #(
  parameter int A = 16,  // both widths are even
  parameter int B = 16,
  parameter int PROTECTION = 1
) (
  input  logic           clk_i,
  input  logic           rst_i,
  input  logic           run_i,
  input  logic [A-1:0]   a_i,
  input  logic [B-1:0]   b_i,
  output logic [A+B-1:0] product_o,
  output logic [1:0]     residue_o,  // of product_o as it is, right or wrong
  output logic           bad_o
);
  `include "hwres_residue.svh"
  `HWRES_REQUIRE(g_even, A % 2 == 0 && B % 2 == 0, "hwres_multiply: the widths must be even.")

  `HWRES_PIPE(operands, A + B, 1, {a_i, b_i})
  logic signed [A-1:0] a;
  logic signed [B-1:0] b;
  assign {a, b} = operands;

  logic signed [A+B-1:0] product_q;
  always_ff @(posedge clk_i) begin
    if (rst_i) product_q <= '0;
    else if (run_i) product_q <= a * b;
  end
  assign product_o = product_q;

  logic mismatch;
  if (PROTECTION > 0) begin : g_residue
    function automatic logic [1:0] residue_times(input logic [1:0] x, input logic [1:0] y);
      residue_times = {x[0] & y[1] | x[1] & y[0], x[0] & y[0] | x[1] & y[1]};
    endfunction

    logic [1:0] expected_q;
    always_ff @(posedge clk_i) begin
      if (rst_i) expected_q <= '0;
      else if (run_i)
        expected_q <= residue_times(residue(64'($unsigned(a)), a[A-1]), residue(64'($unsigned(b)), b[B-1]));
    end
    assign residue_o = residue(64'(product_o), product_o[A+B-1]);
    assign mismatch = run_i && residue_o != expected_q;
  end else begin : g_bare
    assign {residue_o, mismatch} = '0;
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .bad_i(operands_bad || mismatch), .bad_o);
endmodule

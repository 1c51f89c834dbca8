// A multiplier whose product_o follows a_i and b_i by one cycle, and is checked modulo 3.
//
// Drive it straight from registers, since timing analysis may leave a hard multiplier out. They
// need checks of their own: a residue misses a wrong operand whenever the other is a multiple
// of 3. err_o comes two cycles after a wrong product.
`include "hwres.svh"
module hwres_multiply #(
  parameter int A = 16,
  parameter int B = 16,
  parameter bit SIGNED = 1,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic           clk_i,
  input  logic           rst_i,
  input  logic           run_i,
  input  logic [A-1:0]   a_i,
  input  logic [B-1:0]   b_i,
  output logic [A+B-1:0] product_o,
  output logic [1:0]     residue_o,  // of the last cycle's product_o as it was, right or wrong
  output logic           err_o
);
  `HWRES_REQUIRE(g_even, !SIGNED || A % 2 == 0 && B % 2 == 0, "hwres_multiply: signed widths must be even.")

  // With no reset, this register fits inside a hard multiplier. It takes the product of the
  // operands' reset values in the second cycle of a reset.
  logic [A+B-1:0] product_q;
  if (SIGNED) begin : g_signed
    always_ff @(posedge clk_i) if (run_i || rst_i) product_q <= $signed(a_i) * $signed(b_i);
  end else begin : g_unsigned
    always_ff @(posedge clk_i) if (run_i || rst_i) product_q <= a_i * b_i;
  end
  assign product_o = product_q;

  logic mismatch;
  if (PROTECTION != hwres_pkg::PROTECTION_NONE) begin : g_residue
    localparam logic [63:0] Signs = {32'(SIGNED) << (A - 2), 32'(SIGNED) << (B - 2)};

    function automatic logic [1:0] residue_times(input logic [3:0] pair);
      residue_times = {pair[2] & pair[1] | pair[3] & pair[0], pair[2] & pair[0] | pair[3] & pair[1]};
    endfunction

    logic [1:0] predicted_q, expected_q, residue_q;
    always_ff @(posedge clk_i) begin
      if (run_i || rst_i) begin
        predicted_q <= residue_times(hwres_pkg::residue_pair({32'(a_i), 32'(b_i)}, Signs, A > B ? A : B));
      end
    end
    always_ff @(posedge clk_i) begin
      if (rst_i) begin
        expected_q <= '0;
        residue_q <= '0;
      end else if (run_i) begin
        expected_q <= predicted_q;
        residue_q <= hwres_pkg::residue(64'(product_q), SIGNED, A + B);
      end
    end
    assign residue_o = residue_q;
    assign mismatch = run_i && residue_q != expected_q;
  end else begin : g_bare
    assign residue_o = '0;
    assign mismatch = 1'b0;
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(mismatch), .err_o);
endmodule

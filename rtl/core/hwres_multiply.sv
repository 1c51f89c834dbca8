// A multiplier whose product_o follows a_i and b_i by one cycle, and is checked modulo 15.
//
// Drive it straight from registers, since timing analysis may leave a hard multiplier out. They need
// checks of their own: a residue can miss a wrong operand when the other is a multiple of 3 or 5.
// err_o comes two cycles after a wrong product.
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
  output logic [3:0]     residue_o,  // of the last cycle's product_o as it was, right or wrong
  output logic           err_o
);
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
    // A residue modulo 15 in the form that is cheapest to multiply: one modulo 3 and one modulo 5.
    typedef struct packed {
      logic       of_three_is_two;
      logic       of_three_is_one;
      logic       of_five_is_zero;
      logic [1:0] of_five_log;  // unless it is zero, the residue modulo 5 is 2 to this power
    } factors_t;

    // Bit r of each constant is that field for a residue of r.
    function automatic logic [4:0] factored(input logic [3:0] residue);
      factored = {1'(16'h4924 >> residue), 1'(16'h2492 >> residue), 1'(16'h8421 >> residue),
                  1'(16'h6318 >> residue), 1'(16'h318C >> residue)};
    endfunction

    logic [3:0] a_residue, b_residue;
    // The operands' residues go with product_q, so they too have no reset.
    hwres_residue #(.WIDTH(A), .SIGNED(SIGNED)) u_a (
      .clk_i, .rst_i(1'b0), .run_i(run_i || rst_i), .value_i(a_i), .residue_o(a_residue)
    );
    hwres_residue #(.WIDTH(B), .SIGNED(SIGNED)) u_b (
      .clk_i, .rst_i(1'b0), .run_i(run_i || rst_i), .value_i(b_i), .residue_o(b_residue)
    );
    hwres_residue #(.WIDTH(A + B), .SIGNED(SIGNED)) u_product (
      .clk_i, .rst_i, .run_i, .value_i(product_q), .residue_o
    );

    factors_t a, b, predicted, expected, found;
    assign a = factored(a_residue);
    assign b = factored(b_residue);
    assign found = factored(residue_o);
    assign predicted.of_three_is_two = a.of_three_is_one && b.of_three_is_two || a.of_three_is_two && b.of_three_is_one;
    assign predicted.of_three_is_one = a.of_three_is_one && b.of_three_is_one || a.of_three_is_two && b.of_three_is_two;
    assign predicted.of_five_is_zero = a.of_five_is_zero || b.of_five_is_zero;
    assign predicted.of_five_log = predicted.of_five_is_zero ? 2'd0 : a.of_five_log + b.of_five_log;

    logic [4:0] expected_q;
    always_ff @(posedge clk_i) begin
      if (rst_i) expected_q <= factored(4'd0);
      else if (run_i) expected_q <= predicted;
    end
    assign expected = expected_q;
    assign mismatch = run_i && found != expected;
  end else begin : g_bare
    assign residue_o = '0;
    assign mismatch = 1'b0;
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(mismatch), .err_o);
endmodule

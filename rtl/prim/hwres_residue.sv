// The residue of a number modulo 15, one cycle later. Both 0 and 15 stand for a residue of 0.
//
// 16 is 1 modulo 15, so cutting a number at a multiple of four bits and adding the parts keeps its residue.
// Such folds are short adders. They leave nine bits, which are registered and then folded to four.
module hwres_residue #(
  parameter int WIDTH = 16,  // at most 40
  parameter bit SIGNED = 0
) (
  input  logic             clk_i,
  input  logic             rst_i,
  input  logic             run_i,
  input  logic [WIDTH-1:0] value_i,
  output logic [3:0]       residue_o
);
  // Inverting the sign bit adds 2^(WIDTH-1) and leaves an unsigned number. That bias is taken off at the end.
  localparam logic [WIDTH-1:0] SignBit = WIDTH'(SIGNED) << (WIDTH - 1);
  localparam int Bias = SIGNED ? 1 << ((WIDTH - 1) % 4) : 0;
  localparam logic [63:0] Unbiased = hwres_pkg::residue_table(15 - Bias);
  localparam int Cut = (WIDTH + 7) / 8 * 4;

  logic [WIDTH-1:0] biased;
  logic [8:0] folded;
  assign biased = value_i ^ SignBit;
  if (WIDTH <= 8) begin : g_narrow
    assign folded = 9'(biased);
  end else begin : g_wide
    logic [Cut:0] once;
    assign once = (Cut + 1)'(biased[Cut-1:0]) + (Cut + 1)'(biased[WIDTH-1:Cut]);
    if (Cut == 8) begin : g_once
      assign folded = once;
    end else if (Cut == 12) begin : g_twice
      assign folded = 9'(once[7:0]) + 9'(once[12:8]);
    end else if (Cut == 16) begin : g_twice_with_carry
      logic unused_low;
      assign {folded, unused_low} = {1'b0, once[7:0], once[16]} + {1'b0, once[15:8], 1'b1};
    end else begin : g_thrice
      logic [12:0] twice;
      assign twice = 13'(once[11:0]) + 13'(once[20:12]);
      assign folded = 9'(twice[7:0]) + 9'(twice[12:8]);
    end
  end

  logic [8:0] folded_q;
  always_ff @(posedge clk_i) begin
    if (rst_i) folded_q <= 9'(Bias);
    else if (run_i) folded_q <= folded;
  end

  logic [3:0] residue;
  assign residue = hwres_pkg::residue_add(folded_q[3:0], folded_q[7:4], folded_q[8]);
  assign residue_o = SIGNED ? Unbiased[4*residue+:4] : residue;
endmodule

// Sums the lanes' products in a registered tree, then accumulates a row exactly.
//
// sum_o follows products_i by log2(LANES) + 1 cycles. action_i belongs to the word whose sum is
// in sum_o, and says what the next word adds to. A residue modulo 15 follows each sum by two
// cycles, and residues_i follows products_i by one.
`include "hwres.svh"
module hwres_accumulate #(
  parameter int BITS = 16,
  parameter int LANES = 4,
  parameter int SUM = 40,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic                    clk_i,
  input  logic                    rst_i,
  input  logic                    run_i,
  input  logic [LANES-1:0]        mask_i,  // a stuck product is not silenced by a weight of zero
  input  logic [LANES*2*BITS-1:0] products_i,
  input  logic [LANES*4-1:0]      residues_i,
  input  logic [2:0]              action_i,
  output logic [SUM-1:0]          sum_o,
  output logic                    err_o
);
  // Sixteen lanes' residues and one more add up to 255.
  `HWRES_REQUIRE(g_lanes, LANES <= 16, "hwres_accumulate: LANES must be at most 16.")
  localparam int Levels = $clog2(LANES);
  localparam int Frac = BITS - 1;

  for (genvar level = 0; level <= Levels; level++) begin : g_level
    for (genvar i = 0; i < LANES >> level; i++) begin : g_node
      logic signed [2*BITS+level-1:0] total;
      logic [3+level:0] check, check_d;  // the plain sum of the residues below
      if (level == 0) begin : g_leaf
        // The adder masks its right-hand leaf, with a spare input of its own look-up tables.
        assign total = i % 2 == 1 || mask_i[i] ? products_i[i*2*BITS+:2*BITS] : '0;
        assign check_d = mask_i[i] ? residues_i[i*4+:4] : '0;
      end else begin : g_add
        logic signed [2*BITS+level-1:0] left, right, total_q;
        assign left = (2 * BITS + level)'(g_level[level-1].g_node[2*i].total);
        assign right = (2 * BITS + level)'(g_level[level-1].g_node[2*i+1].total);
        always_ff @(posedge clk_i) begin
          if (rst_i) total_q <= '0;
          else if (run_i) total_q <= level > 1 || mask_i[2*i+1] ? left + right : left;
        end
        assign total = total_q;
        assign check_d = {1'b0, g_level[level-1].g_node[2*i].check} + {1'b0, g_level[level-1].g_node[2*i+1].check};
      end

      if (PROTECTION != hwres_pkg::PROTECTION_NONE) begin : g_residue
        logic [3+level:0] check_q;
        always_ff @(posedge clk_i) begin
          if (rst_i) check_q <= '0;
          else if (run_i) check_q <= check_d;
        end
        assign check = check_q;
      end else begin : g_bare
        assign check = check_d;
      end
    end
  end

  localparam int Tree = 2 * BITS + Levels;
  logic [Tree-1:0] word;
  logic [SUM-1:0] sum_q, carried;
  logic more, carry;
  assign word = g_level[Levels].g_node[0].total;
  assign more = action_i == hwres_pkg::ACTION_MORE;
  assign carry = action_i == hwres_pkg::ACTION_CARRY;
  assign carried = {{Frac{sum_q[SUM-1]}}, sum_q[SUM-1:Frac]};
  always_ff @(posedge clk_i) begin
    if (rst_i) sum_q <= '0;
    else if (run_i) sum_q <= (more ? sum_q : carry ? carried : '0) + {{(SUM - Tree) {word[Tree-1]}}, word};
  end
  assign sum_o = sum_q;

  logic mismatch;
  if (PROTECTION != hwres_pkg::PROTECTION_NONE) begin : g_residue
    // The sum is high * 2^Frac + low. Modulo 15, a multiplication by 2 rotates the four bits.
    localparam int Turn = Frac % 4;
    logic [3:0] high, low, expected_q, high_q, low_q;
    hwres_residue #(.WIDTH(SUM - Frac), .SIGNED(1)) u_high (
      .clk_i, .rst_i, .run_i, .value_i(sum_q[SUM-1:Frac]), .residue_o(high)
    );
    hwres_residue #(.WIDTH(Frac)) u_low (.clk_i, .rst_i, .run_i, .value_i(sum_q[Frac-1:0]), .residue_o(low));

    logic [1:0] more_q, carry_q;  // of the last two cycles
    logic [3:0] kept;
    logic [7:0] expected;
    assign kept = more_q[1] ? expected_q : carry_q[1] ? high_q : '0;
    assign expected = 8'(kept) + 8'(g_level[Levels].g_node[0].check);
    always_ff @(posedge clk_i) begin
      if (rst_i) begin
        expected_q <= '0;
        high_q <= '0;
        low_q <= '0;
        more_q <= '0;
        carry_q <= '0;
      end else if (run_i) begin
        high_q <= high;
        low_q <= low;
        more_q <= {more_q[0], more};
        carry_q <= {carry_q[0], carry};
        expected_q <= hwres_pkg::residue_add(expected[3:0], expected[7:4], 1'b0);
      end
    end

    logic [3:0] found;
    logic both_zero;
    assign found = hwres_pkg::residue_add(high_q << Turn | high_q >> (4 - Turn), low_q, 1'b0);
    assign both_zero = (found == 4'd0 || found == 4'd15) && (expected_q == 4'd0 || expected_q == 4'd15);
    assign mismatch = run_i && found != expected_q && !both_zero;
  end else begin : g_bare
    logic unused;
    assign unused = ^g_level[Levels].g_node[0].check;
    assign mismatch = 1'b0;
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(mismatch), .err_o);
endmodule

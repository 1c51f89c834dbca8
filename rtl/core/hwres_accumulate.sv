// Sums the lanes' products in a registered tree, then accumulates a row exactly.
//
// sum_o follows products_i by log2(LANES) + 1 cycles. action_i belongs to the word whose sum is
// in sum_o, and says what the next word adds to. A residue modulo 3 follows each sum by a cycle.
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
  input  logic [LANES*2-1:0]      residues_i,
  input  logic [2:0]              action_i,
  output logic [SUM-1:0]          sum_o,
  output logic                    err_o
);
  localparam int Levels = $clog2(LANES);
  localparam int Frac = BITS - 1;

  for (genvar level = 0; level <= Levels; level++) begin : g_level
    for (genvar i = 0; i < LANES >> level; i++) begin : g_node
      logic signed [2*BITS+level-1:0] total;
      logic [1:0] check;
      if (level == 0) begin : g_leaf
        // The adder masks its right-hand leaf, with a spare input of its own look-up tables.
        assign total = i % 2 == 1 || mask_i[i] ? products_i[i*2*BITS+:2*BITS] : '0;
        assign check = mask_i[i] ? residues_i[i*2+:2] : '0;
      end else begin : g_add
        logic signed [2*BITS+level-1:0] left, right, total_q;
        assign left = (2 * BITS + level)'(g_level[level-1].g_node[2*i].total);
        assign right = (2 * BITS + level)'(g_level[level-1].g_node[2*i+1].total);
        always_ff @(posedge clk_i) begin
          if (rst_i) total_q <= '0;
          else if (run_i) total_q <= level > 1 || mask_i[2*i+1] ? left + right : left;
        end
        assign total = total_q;

        logic [1:0] both;
        assign both = hwres_pkg::residue_add(g_level[level-1].g_node[2*i].check,
                                             g_level[level-1].g_node[2*i+1].check);
        if (PROTECTION != hwres_pkg::PROTECTION_NONE) begin : g_residue
          logic [1:0] check_q;
          always_ff @(posedge clk_i) begin
            if (rst_i) check_q <= '0;
            else if (run_i) check_q <= both;
          end
          assign check = check_q;
        end else begin : g_bare
          assign check = both;
        end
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
    // The sum is high * 2^Frac + low, and 2^Frac is -1 modulo 3 because Frac is odd.
    localparam int High = (SUM - Frac + 1) / 2 * 2;
    logic [1:0] expected_q, high_q, low_q;
    logic more_q, carry_q;
    always_ff @(posedge clk_i) begin
      if (rst_i) begin
        expected_q <= '0;
        high_q <= '0;
        low_q <= '0;
        more_q <= 1'b0;
        carry_q <= 1'b0;
      end else if (run_i) begin
        high_q <= hwres_pkg::residue(64'(carried[High-1:0]), 1'b1, High);
        low_q <= hwres_pkg::residue(64'(sum_q[Frac-1:0]), 1'b0, Frac);
        more_q <= more;
        carry_q <= carry;
        expected_q <= hwres_pkg::residue_add(more_q ? expected_q : carry_q ? high_q : '0,
                                             g_level[Levels].g_node[0].check);
      end
    end
    assign mismatch = run_i && hwres_pkg::residue_add({high_q[0], high_q[1]}, low_q) != expected_q;
  end else begin : g_bare
    logic unused;
    assign unused = ^g_level[Levels].g_node[0].check;
    assign mismatch = 1'b0;
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(mismatch), .err_o);
endmodule

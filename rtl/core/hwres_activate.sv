// Turns a row's sum into the word to store: tanh and leak for a neuron, rounding for an output.
//
// result_o follows sum_i, action_i and own_i (the neuron's old state) by eight cycles. The tanh
// table is outside: entry_i must follow segment_o by one cycle. own_i must be 0 for a pruned
// neuron. That 0, or an output, passes through in the place of the old state, and the leak adds nothing.
/* verilator lint_off PINCONNECTEMPTY */
module hwres_activate #(
  parameter int BITS = 16,
  parameter int SUM = 40,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic              clk_i,
  input  logic              rst_i,
  input  logic              run_i,
  input  logic [SUM-1:0]    sum_i,
  input  logic [2:0]        action_i,
  input  logic [BITS-1:0]   own_i,
  input  logic [BITS-2:0]   leak_i,
  output logic              lookup_o,
  output logic [7:0]        segment_o,
  input  logic [2*BITS-7:0] entry_i,
  output logic [BITS-1:0]   result_o,
  output logic              err_o
);
  localparam int Frac = BITS - 1;
  localparam int Fine = Frac - 5;  // bits of the position inside one of the 256 segments
  localparam int Drop = BITS - 3;
  localparam int DropOutput = BITS / 2;

  struct packed {
    logic side, segment, fine, slope, base, goal, gap, start, result;
  } err;

  // Cycle 0. Rounding half up keeps one extra bit and adds one; for a negative sum,
  // inverting first gives the magnitude from the same incrementer.
  logic negative, is_neuron, is_output;
  logic [SUM-Drop:0] halves;
  logic [Frac+4:0] rounded;
  logic [Frac+2:0] magnitude;
  assign negative = sum_i[SUM-1];
  assign is_neuron = action_i == hwres_pkg::ACTION_NEURON;
  assign is_output = action_i == hwres_pkg::ACTION_OUTPUT;
  assign halves = sum_i[SUM-1:Drop-1] ^ {(SUM - Drop + 1) {negative}};
  assign rounded = {1'b0, halves[Frac+3:0]} + 1'b1;
  assign magnitude = |halves[SUM-Drop:Frac+4] || rounded[Frac+4] ? '1 : rounded[Frac+3:1];

  // An output is clamped here, and keeps one extra bit for the last adder to round it with.
  logic beyond;
  logic [BITS:0] halved_output, old;
  assign beyond = sum_i[SUM-1:DropOutput+Frac] != {(SUM - DropOutput - Frac) {negative}};
  assign halved_output = {negative, beyond ? {BITS{!negative}} : sum_i[DropOutput-1+:BITS]};
  assign old = is_output ? halved_output : {own_i, 1'b0};

  // What travels beside the table look-up and the interpolation, as it is in each cycle.
  typedef struct packed {
    logic is_neuron;
    logic negative;
    logic [BITS:0] old;  // the old state or the output, and one bit below it
  } side_t;
  localparam int Side = BITS + 3;

  logic [6*Side-1:0] sides;
  side_t side1, side2, side4, side5, side6;
  hwres_pipe #(.WIDTH(Side), .DEPTH(6), .PROTECTION(PROTECTION)) u_side (
    .clk_i, .rst_i, .run_i, .take_i(1'b1), .d_i({is_neuron, negative, old}),
    .q_o(side6), .taps_o(sides), .err_o(err.side)
  );
  assign side1 = sides[0+:Side];
  assign side2 = sides[Side+:Side];
  assign side4 = sides[3*Side+:Side];
  assign side5 = sides[4*Side+:Side];

  // Cycles 1 to 3: look the segment up, and interpolate.
  assign lookup_o = side1.is_neuron;

  logic [7:0] segment;
  hwres_pipe #(.WIDTH(8), .DEPTH(1), .PROTECTION(PROTECTION)) u_segment (
    .clk_i, .rst_i, .run_i, .take_i(1'b1), .d_i(magnitude[Frac+2:Fine]), .q_o(segment), .taps_o(), .err_o(err.segment)
  );

  logic [Fine-1:0] fine;
  hwres_pipe #(.WIDTH(Fine), .DEPTH(3), .PROTECTION(PROTECTION)) u_fine (
    .clk_i, .rst_i, .run_i, .take_i(1'b1), .d_i(magnitude[Fine-1:0]), .q_o(fine), .taps_o(), .err_o(err.fine)
  );

  logic [Fine:0] slope;
  hwres_pipe #(.WIDTH(Fine + 1), .DEPTH(1), .PROTECTION(PROTECTION)) u_slope (
    .clk_i, .rst_i, .run_i, .take_i(side2.is_neuron), .d_i(entry_i[2*BITS-7:Frac]), .q_o(slope), .taps_o(),
    .err_o(err.slope)
  );

  logic [Frac-1:0] base;
  hwres_pipe #(.WIDTH(Frac), .DEPTH(2), .PROTECTION(PROTECTION)) u_base (
    .clk_i, .rst_i, .run_i, .take_i(side2.is_neuron), .d_i(entry_i[Frac-1:0]), .q_o(base), .taps_o(), .err_o(err.base)
  );
  assign segment_o = segment;

  logic [2*Fine:0] rise;
  logic [3:0] rise_residue;
  logic rise_err;
  hwres_multiply #(.A(Fine + 1), .B(Fine), .SIGNED(0), .PROTECTION(PROTECTION)) u_rise (
    .clk_i, .rst_i, .run_i, .a_i(slope), .b_i(fine), .product_o(rise), .residue_o(rise_residue), .err_o(rise_err)
  );

  // Cycle 4: tanh, in ones' complement. A hard multiplier answers late, so only one adder follows it.
  //
  // Here and in cycle 7, a bit below both operands brings the carry in. nextpnr 0.11 miscompiles a Gowin
  // carry chain whose own carry input comes from logic.
  logic unused_curve_low;
  logic [BITS-1:0] curve, height;
  assign {curve, unused_curve_low} = {BITS'(base), rise[Fine-1]} + {BITS'(rise[2*Fine:Fine]), 1'b1};
  assign height = {1'b0, curve[Frac-1:0] | {Frac{curve[Frac]}}};
  logic [BITS-1:0] goal;
  hwres_pipe #(.WIDTH(BITS), .DEPTH(1), .PROTECTION(PROTECTION)) u_goal (
    .clk_i, .rst_i, .run_i, .take_i(1'b1), .d_i(height ^ {BITS{side4.negative}}), .q_o(goal), .taps_o(),
    .err_o(err.goal)
  );

  // Cycle 5: tanh - old.
  logic [BITS-1:0] tanh, from;
  assign tanh = goal + BITS'(side5.negative);
  assign from = side5.old[BITS:1];
  logic [BITS:0] gap;
  hwres_pipe #(.WIDTH(BITS + 1), .DEPTH(1), .PROTECTION(PROTECTION)) u_gap (
    .clk_i, .rst_i, .run_i, .take_i(side5.is_neuron), .d_i({tanh[Frac], tanh} - {from[Frac], from}), .q_o(gap),
    .taps_o(), .err_o(err.gap)
  );

  // Cycle 6: leak * gap. The gap is one bit too wide for a hard multiplier, so its sign bit, worth
  // -2^BITS, is multiplied out here and taken from the old state.
  logic [BITS+2:0] origin;
  assign origin = {{3{side6.old[BITS]}}, side6.old[BITS:1]};
  logic [BITS+3:0] start;
  hwres_pipe #(.WIDTH(BITS + 4), .DEPTH(1), .PROTECTION(PROTECTION)) u_start (
    .clk_i, .rst_i, .run_i, .take_i(1'b1), .d_i({gap[BITS] ? origin - {2'b0, leak_i, 2'b0} : origin, side6.old[0]}),
    .q_o(start), .taps_o(), .err_o(err.start)
  );

  logic [2*BITS-2:0] move;
  logic [3:0] move_residue;
  logic move_err;
  hwres_multiply #(.A(BITS), .B(BITS - 1), .SIGNED(0), .PROTECTION(PROTECTION)) u_move (
    .clk_i, .rst_i, .run_i, .a_i(gap[BITS-1:0]), .b_i(leak_i),
    .product_o(move), .residue_o(move_residue), .err_o(move_err)
  );

  // Cycle 7: the new state, rounded and saturated.
  logic [BITS+2:0] moved;
  logic [BITS-1:0] state;
  logic round_up, unused_moved_low;
  assign round_up = start[0] || move[BITS-3];
  assign {moved, unused_moved_low} = {start[BITS+3:1], round_up} + {2'b0, move[2*BITS-2:BITS-2], 1'b1};
  hwres_saturate #(.WIDE(BITS + 3), .BITS(BITS)) u_state (.value_i(moved), .value_o(state));
  logic [BITS-1:0] result;
  hwres_pipe #(.WIDTH(BITS), .DEPTH(1), .PROTECTION(PROTECTION)) u_result (
    .clk_i, .rst_i, .run_i, .take_i(1'b1), .d_i(state), .q_o(result), .taps_o(), .err_o(err.result)
  );
  assign result_o = result;

  logic pipe_err;
  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(|err), .err_o(pipe_err));
  assign err_o = pipe_err || rise_err || move_err;

  logic unused;
  assign unused = ^{sum_i[DropOutput-2:0], rounded[0], sides, side1, side2, side4, side5, side6,
                    rise[Fine-2:0], rise_residue, move[BITS-4:0], move_residue};
endmodule
/* verilator lint_on PINCONNECTEMPTY */

// Turns a row's sum into the word to store: tanh and leak for a neuron, rounding for an output.
//
// result_o follows sum_i, action_i and own_i (the neuron's old state) by eight cycles. The tanh
// table is outside: entry_i must follow segment_o by one cycle. own_i must be 0 for a pruned
// neuron. That, or an output, rides through in the place of the old state, and nothing moves it.
`include "hwres.svh"
module hwres_activate #(
  parameter int BITS = 16,
  parameter int SUM = 40,
  parameter int PROTECTION = 1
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
  output logic              bad_o
);
  localparam int Frac = BITS - 1;
  localparam int Fine = Frac - 5;  // bits of the position inside one of the 256 segments
  localparam int Drop = BITS - 3;
  localparam int DropOutput = BITS / 2;

  // Cycle 0. Rounding half up keeps one extra bit and adds one; for a negative sum,
  // inverting first gives the magnitude from the same incrementer.
  logic negative, is_neuron, is_output;
  logic [SUM-Drop:0] halves;
  logic [Frac+4:0] rounded;
  logic [Frac+2:0] magnitude;
  assign negative = sum_i[SUM-1];
  assign is_neuron = action_i == 3'(`HWRES_ACTION_NEURON);
  assign is_output = action_i == 3'(`HWRES_ACTION_OUTPUT);
  assign halves = sum_i[SUM-1:Drop-1] ^ {(SUM - Drop + 1) {negative}};
  assign rounded = {1'b0, halves[Frac+3:0]} + 1'b1;
  assign magnitude = |halves[SUM-Drop:Frac+4] || rounded[Frac+4] ? '1 : rounded[Frac+3:1];

  // An output is clamped here, and keeps one extra bit for the last adder to round it with.
  logic beyond;
  logic [BITS:0] halved_output, old;
  assign beyond = sum_i[SUM-1:DropOutput+Frac] != {(SUM - DropOutput - Frac) {negative}};
  assign halved_output = {negative, beyond ? {BITS{!negative}} : sum_i[DropOutput-1+:BITS]};
  assign old = is_output ? halved_output : {own_i, 1'b0};

  localparam int Side = BITS + 3;
  logic [6*Side-1:0] side;
  logic [Side-1:0] side_end;
  logic side_bad;
  hwres_pipe #(.WIDTH(Side), .DEPTH(6), .PROTECTION(PROTECTION)) u_side (
    .clk_i, .rst_i, .run_i, .take_i(1'b1), .d_i({is_neuron, negative, old}),
    .q_o(side_end), .taps_o(side), .bad_o(side_bad)
  );

  // Cycles 1 to 3: look the segment up, and interpolate.
  logic looked_up;
  assign {lookup_o, looked_up} = {side[Side-1], side[2*Side-1]};
  `HWRES_PIPE(segment, 8, 1, magnitude[Frac+2:Fine])
  `HWRES_PIPE(fine, Fine, 3, magnitude[Fine-1:0])
  `HWRES_PIPE_IF(slope, Fine + 1, 1, looked_up, entry_i[2*BITS-7:Frac])
  `HWRES_PIPE_IF(base, Frac, 2, looked_up, entry_i[Frac-1:0])
  assign segment_o = segment;

  logic [2*Fine:0] rise;
  logic [1:0] rise_residue;
  logic rise_bad;
  hwres_multiply #(.A(Fine + 1), .B(Fine), .SIGNED(0), .PROTECTION(PROTECTION)) u_rise (
    .clk_i, .rst_i, .run_i, .a_i(slope), .b_i(fine), .product_o(rise), .residue_o(rise_residue), .bad_o(rise_bad)
  );

  // Cycle 4.
  logic falls;
  logic [BITS-1:0] curve, height;
  assign falls = side[4*Side-2];
  assign curve = BITS'(base) + BITS'(rise[2*Fine:Fine]) + BITS'(rise[Fine-1]);
  assign height = {1'b0, curve[Frac-1:0] | {Frac{curve[Frac]}}};
  `HWRES_PIPE(goal, BITS, 1, (height ^ {BITS{falls}}) + BITS'(falls))

  // Cycle 5: tanh - old.
  logic leaks;
  logic [BITS-1:0] from;
  assign leaks = side[5*Side-1];
  assign from = side[4*Side+1+:BITS];
  `HWRES_PIPE_IF(gap, BITS + 1, 1, leaks, {goal[Frac], goal} - {from[Frac], from})

  // Cycle 6: leak * gap. The gap is one bit too wide for a hard multiplier, so its sign bit, worth
  // -2^BITS, is multiplied out here and taken from the old state.
  logic [BITS+2:0] origin;
  assign origin = {{3{side_end[BITS]}}, side_end[BITS:1]};
  `HWRES_PIPE(start, BITS + 4, 1, {gap[BITS] ? origin - {2'b0, leak_i, 2'b0} : origin, side_end[0]})

  logic [2*BITS-2:0] move;
  logic [1:0] move_residue;
  logic move_bad;
  hwres_multiply #(.A(BITS), .B(BITS - 1), .SIGNED(0), .PROTECTION(PROTECTION)) u_move (
    .clk_i, .rst_i, .run_i, .a_i(gap[BITS-1:0]), .b_i(leak_i),
    .product_o(move), .residue_o(move_residue), .bad_o(move_bad)
  );

  // Cycle 7.
  logic [BITS+2:0] moved;
  logic [BITS-1:0] state;
  assign moved = start[BITS+3:1] + {2'b0, move[2*BITS-2:BITS-2]} + (BITS + 3)'(start[0] || move[BITS-3]);
  hwres_saturate #(.WIDE(BITS + 3), .BITS(BITS)) u_state (.value_i(moved), .value_o(state));
  `HWRES_PIPE(result, BITS, 1, state)
  assign result_o = result;

  logic pipe_bad;
  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (
    .clk_i, .rst_i, .bad_o(pipe_bad),
    .bad_i(|{side_bad, segment_bad, fine_bad, slope_bad, base_bad, goal_bad, gap_bad, start_bad, result_bad})
  );
  assign bad_o = pipe_bad || rise_bad || move_bad;

  logic unused;
  assign unused = ^{sum_i[DropOutput-2:0], rounded[0], side, side_end, rise[Fine-2:0], rise_residue, move[BITS-4:0],
                    move_residue};
endmodule

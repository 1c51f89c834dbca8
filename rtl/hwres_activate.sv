// Turns a row's sum into the word to store: tanh and leak for a neuron, rounding for an output.
//
// result_o follows sum_i, action_i and own_i (the neuron's old state) by eight cycles. The tanh
// table is outside: entry_i must follow segment_o by one cycle. Outputs and pruned neurons ride
// through in the place of the old state, with a leak of zero.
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
  logic negative, is_neuron, is_pruned, is_output;
  logic [SUM-Drop:0] halves;
  logic [Frac+4:0] rounded;
  logic [Frac+2:0] magnitude;
  assign negative = sum_i[SUM-1];
  assign is_neuron = action_i == 3'(`HWRES_ACTION_NEURON);
  assign is_pruned = action_i == 3'(`HWRES_ACTION_PRUNED);
  assign is_output = action_i == 3'(`HWRES_ACTION_OUTPUT);
  assign halves = sum_i[SUM-1:Drop-1] ^ {(SUM - Drop + 1) {negative}};
  assign rounded = {1'b0, halves[Frac+3:0]} + 1'b1;
  assign magnitude = |halves[SUM-Drop:Frac+4] || rounded[Frac+4] ? '1 : rounded[Frac+3:1];

  // Bits above the output's range only say that it is exceeded, so they need no adder.
  logic beyond;
  logic [BITS+2:0] output_rounded;
  logic [BITS-1:0] output_word, old;
  assign beyond = sum_i[SUM-1:DropOutput+Frac] != {(SUM - DropOutput - Frac) {negative}};
  assign output_rounded = {{2{negative}}, negative ^ beyond, sum_i[DropOutput-1+:BITS]} + 1'b1;
  hwres_saturate #(.WIDE(BITS + 2), .BITS(BITS)) u_output (
    .value_i(output_rounded[BITS+2:1]), .value_o(output_word)
  );
  assign old = is_output ? output_word : is_pruned ? '0 : own_i;

  // Cycles 1 to 3: look the segment up, and interpolate.
  `HWRES_PIPE(position, Frac + 4, 1, {is_neuron, magnitude})
  `HWRES_PIPE(fine, Fine, 1, position[Fine-1:0])
  `HWRES_PIPE(base, Frac, 2, entry_i[Frac-1:0])
  `HWRES_PIPE(side, BITS + 2, 4, {is_neuron, negative, old})
  assign {lookup_o, segment_o} = position[Frac+3:Fine];

  logic [2*Fine+3:0] rise;
  logic [1:0] rise_residue;
  logic rise_bad;
  hwres_multiply #(.A(Fine + 2), .B(Fine + 2), .PROTECTION(PROTECTION)) u_rise (
    .clk_i, .rst_i, .run_i, .a_i({1'b0, entry_i[2*BITS-7:Frac]}), .b_i({2'b0, fine}),
    .product_o(rise), .residue_o(rise_residue), .bad_o(rise_bad)
  );

  // Cycle 4.
  logic [Frac+Fine:0] curve;
  logic [BITS-1:0] height;
  assign curve = {1'b0, base, 1'b1, {(Fine - 1) {1'b0}}} + (Frac + Fine + 1)'(rise[2*Fine:0]);
  assign height = {1'b0, curve[Fine+:Frac] | {Frac{curve[Frac+Fine]}}};
  `HWRES_PIPE(target, 2 * BITS + 1, 1, {side[BITS+1], side[BITS] ? -height : height, side[BITS-1:0]})

  // Cycles 5 and 6: leak * (tanh - old).
  logic leaks;
  logic [BITS-1:0] goal, from;
  logic [BITS:0] gap;
  assign {leaks, goal, from} = target;
  assign gap = {goal[Frac], goal} - {from[Frac], from};
  `HWRES_PIPE(start, BITS, 2, from)

  logic [2*BITS+1:0] move;
  logic [1:0] move_residue;
  logic move_bad;
  hwres_multiply #(.A(BITS + 2), .B(BITS), .PROTECTION(PROTECTION)) u_move (
    .clk_i, .rst_i, .run_i, .a_i({gap[BITS], gap}), .b_i(leaks ? {1'b0, leak_i} : '0),
    .product_o(move), .residue_o(move_residue), .bad_o(move_bad)
  );

  // Cycle 7.
  logic [2*BITS:0] moved;
  logic [BITS-1:0] state;
  assign moved = {{3{start[Frac]}}, start, 1'b1, {(BITS - 3) {1'b0}}} + move[2*BITS:0];
  hwres_saturate #(.WIDE(BITS + 3), .BITS(BITS)) u_state (.value_i(moved[2*BITS:BITS-2]), .value_o(state));
  `HWRES_PIPE(result, BITS, 1, state)
  assign result_o = result;

  logic pipe_bad;
  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (
    .clk_i, .rst_i, .bad_o(pipe_bad),
    .bad_i(position_bad || fine_bad || base_bad || side_bad || target_bad || start_bad || result_bad)
  );
  assign bad_o = pipe_bad || rise_bad || move_bad;

  logic unused;
  assign unused = ^{sum_i[DropOutput-2:0], rounded[0], output_rounded[0], rise[2*Fine+3:2*Fine+1], rise_residue,
                    curve[Fine-1:0], move[2*BITS+1], move_residue, moved[BITS-3:0]};
endmodule

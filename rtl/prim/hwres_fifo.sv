// A first-in, first-out queue in protected registers, with valid/ready on both sides.
`include "hwres.svh"
module hwres_fifo #(
  parameter int WIDTH = 8,
  parameter int DEPTH = 2,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic             clk_i,
  input  logic             rst_i,
  input  logic             in_valid_i,
  output logic             in_ready_o,
  input  logic [WIDTH-1:0] in_data_i,
  output logic             out_valid_o,
  input  logic             out_ready_i,
  output logic [WIDTH-1:0] out_data_o,
  output logic             err_o
);
  `HWRES_REQUIRE(g_depth, DEPTH >= 2 && (DEPTH & (DEPTH - 1)) == 0, "hwres_fifo: DEPTH must be a power of two.")
  localparam int Address = $clog2(DEPTH);

  struct packed {
    logic head, tail, slots;
  } err;

  // One more bit than an address tells full from empty.
  logic [Address:0] head, head_d;
  hwres_reg #(.WIDTH(Address + 1), .PROTECTION(PROTECTION)) u_head (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(head_d), .q_o(head), .err_o(err.head)
  );

  logic [Address:0] tail, tail_d;
  hwres_reg #(.WIDTH(Address + 1), .PROTECTION(PROTECTION)) u_tail (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(tail_d), .q_o(tail), .err_o(err.tail)
  );

  logic [DEPTH*WIDTH-1:0] slots, slots_d;
  hwres_reg #(.WIDTH(DEPTH * WIDTH), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_NONE)) u_slots (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(slots_d), .q_o(slots), .err_o(err.slots)
  );

  logic push;
  assign in_ready_o = (head ^ tail) != (Address + 1)'(DEPTH);
  assign out_valid_o = head != tail;
  assign out_data_o = slots[head[Address-1:0]*WIDTH+:WIDTH];
  assign push = in_valid_i && in_ready_o;
  assign head_d = head + (Address + 1)'(out_valid_o && out_ready_i);
  assign tail_d = tail + (Address + 1)'(push);
  for (genvar i = 0; i < DEPTH; i++) begin : g_slot
    assign slots_d[i*WIDTH+:WIDTH] = push && tail[Address-1:0] == Address'(i) ? in_data_i : slots[i*WIDTH+:WIDTH];
  end
  assign err_o = |err;

`ifdef FORMAL
  // Counts what is held, and follows any one word until it leaves: it does so unchanged, and in its turn.
  (* anyseq *) logic f_choose;
  logic f_started = 1'b0;
  logic f_push, f_pop, f_following;
  logic [Address:0] f_held, f_ahead;
  logic [Address-1:0] f_slot;
  logic [WIDTH-1:0] f_word;
  assign f_push = in_valid_i && in_ready_o;
  assign f_pop = out_valid_o && out_ready_i;
  assign f_slot = Address'(head + f_ahead);
  always_ff @(posedge clk_i) begin
    f_started <= f_started || rst_i;
    f_held <= rst_i ? '0 : f_held + f_push - f_pop;
    if (rst_i) f_following <= 1'b0;
    else if (!f_following) begin
      f_following <= f_push && f_choose;
      f_word <= in_data_i;
      f_ahead <= f_held - f_pop;
    end else if (f_pop) begin
      f_following <= f_ahead != '0;
      f_ahead <= f_ahead - 1'b1;
    end
  end
  always_comb begin
    if (f_started) begin
      assert (f_held <= DEPTH && in_ready_o == (f_held != DEPTH) && out_valid_o == (f_held != 0) && !err_o);
      if (f_following && f_ahead == '0) assert (out_valid_o && out_data_o == f_word);
      // These two carry the induction.
      assert (f_held == (Address + 1)'(tail - head));
      if (f_following) assert (f_ahead < f_held && slots[f_slot*WIDTH+:WIDTH] == f_word);
      cover (f_following && f_ahead == '0 && f_pop && f_held == DEPTH && f_word != '0);
    end
  end
`endif
endmodule

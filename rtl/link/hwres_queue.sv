// The receive queue: a FIFO of bytes in one single-port RAM.
//
// push_i is never refused, and may come in one cycle of every four. The host's credits keep the queue from
// overflowing. It gives a byte every two cycles, which moves when valid_o and ready_i are both high.
// The request's CRC covers the bytes, so they have check bits only at `correct`.
`include "hwres.svh"
module hwres_queue #(
  parameter int DEPTH = 8192,  // it holds one byte fewer
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic       clk_i,
  input  logic       rst_i,
  input  logic       push_i,
  input  logic [7:0] data_i,
  output logic       valid_o,
  input  logic       ready_i,
  output logic [7:0] data_o,
  output logic       idle_o,  // it is empty
  output logic       err_o
);
  `HWRES_REQUIRE(g_depth, DEPTH >= 2 && (DEPTH & (DEPTH - 1)) == 0, "hwres_queue: DEPTH must be a power of two.")
  localparam int Address = $clog2(DEPTH);
  localparam bit Corrects = PROTECTION == hwres_pkg::PROTECTION_CORRECT;
  localparam int Storage = Corrects ? hwres_pkg::PROTECTION_CORRECT : hwres_pkg::PROTECTION_NONE;
  localparam int Code = hwres_pkg::code_width(8, Storage);

  struct packed {
    logic head, tail, waiting, fetched, valid, octet, bytes;
  } err;

  // Both pointers go back to 0 when the queue runs empty, so an upset in one leaves no lasting offset.
  logic drained, read;
  logic [7:0] stored;

  logic [Address-1:0] head;  // the next byte to read
  hwres_reg #(.WIDTH(Address), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_head (
    .clk_i, .rst_i(rst_i || drained), .load_i(read), .d_i(head + 1'b1), .q_o(head), .err_o(err.head)
  );

  logic [Address-1:0] tail;  // the next place to write
  hwres_reg #(.WIDTH(Address), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_tail (
    .clk_i, .rst_i(rst_i || drained), .load_i(push_i), .d_i(tail + 1'b1), .q_o(tail), .err_o(err.tail)
  );

  logic waiting, waiting_d;  // the RAM holds a byte, and was not read in the last cycle
  hwres_reg #(.PROTECTION(PROTECTION)) u_waiting (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(waiting_d), .q_o(waiting), .err_o(err.waiting)
  );

  logic fetched;  // the RAM shows the byte that was read
  hwres_reg #(.PROTECTION(PROTECTION)) u_fetched (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(read), .q_o(fetched), .err_o(err.fetched)
  );

  logic valid, valid_d;
  hwres_reg #(.PROTECTION(PROTECTION)) u_valid (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(valid_d), .q_o(valid), .err_o(err.valid)
  );

  // A block RAM answers too late in the cycle to feed the receiver's CRC.
  hwres_reg #(.WIDTH(8), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_NONE)) u_octet (
    .clk_i, .rst_i, .load_i(fetched), .d_i(stored), .q_o(data_o), .err_o(err.octet)
  );

  assign drained = head == tail && !push_i;
  assign read = waiting && !push_i && (!valid || ready_i);
  assign waiting_d = head != tail && !read;
  assign valid_d = fetched || valid && !ready_i;
  assign valid_o = valid;
  assign idle_o = head == tail && !fetched && !valid;

  logic [Address-1:0] address, unused_address;
  logic [Code-1:0] code, unused_raw;
  logic unused_uncorrectable;
  assign address = push_i ? tail : head;
  hwres_encode #(.WIDTH(8), .PROTECTION(Storage)) u_encode (.data_i, .code_o(code));
  hwres_ram #(.WIDTH(8), .DEPTH(DEPTH), .PROTECTION(Storage)) u_bytes (
    .clk_i, .rst_i, .check_i(1'b1), .scrub_i(1'b0),
    .write_i(push_i), .write_address_i(address), .write_code_i(code),
    .read_i(read), .read_address_i(address), .raw_o(unused_raw), .data_o(stored),
    .err_o(err.bytes), .err_uncorrectable_o(unused_uncorrectable), .err_address_o(unused_address)
  );

  assign err_o = |err;

`ifdef FORMAL
  // Counts what is held, and follows any one byte until it leaves: it does so unchanged, and in its turn.
  (* anyseq *) logic f_choose;
  logic f_started = 1'b0;
  logic f_pop, f_following;
  logic [Address:0] f_held, f_ahead;
  logic [7:0] f_byte;
  assign f_pop = valid_o && ready_i;
  always_ff @(posedge clk_i) begin
    f_started <= f_started || rst_i;
    f_held <= rst_i ? '0 : f_held + push_i - f_pop;
    if (rst_i) begin
      f_following <= 1'b0;
    end else if (!f_following) begin
      f_following <= push_i && f_choose;
      f_byte <= data_i;
      f_ahead <= f_held - f_pop;
    end else if (f_pop) begin
      f_following <= f_ahead != '0;
      f_ahead <= f_ahead - 1'b1;
    end
  end
  always_comb begin
    if (f_started) begin
      assume (!push_i || f_held < DEPTH - 1);
      idle_is_empty: assert (idle_o == (f_held == '0));
      one_port: assert (!(read && push_i));
      if (f_following && f_ahead == '0 && valid_o) in_order: assert (data_o == f_byte);
      cover (f_following && f_ahead == '0 && f_pop && f_held == DEPTH - 1 && f_byte != '0);
    end
  end
`endif
endmodule

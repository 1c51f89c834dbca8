// Sends 8N1 bytes. A bit lasts divisor_i + FRACTION / 256 clock cycles, and a stop bit one more.
module hwres_uart_tx #(
  parameter int DIVISOR_BITS = 8,
  parameter int FRACTION = 0,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic                    clk_i,
  input  logic                    rst_i,
  input  logic [DIVISOR_BITS-1:0] divisor_i,
  input  logic                    valid_i,
  output logic                    ready_o,
  input  logic [7:0]              data_i,
  output logic                    tx_o,
  output logic                    err_o
);
  localparam logic [3:0] Bits = 4'd10;  // with the start and stop bits
  // The pattern spreads the extra cycles evenly, so it serves just as well counted from the end.
  localparam logic [15:0] LongBits = hwres_pkg::long_intervals(FRACTION, 2) << 1;

  struct packed {
    logic left, timer, shift;
  } err;

  logic [3:0] left, left_d;  // bits still to send
  hwres_reg #(.WIDTH(4), .PROTECTION(PROTECTION)) u_left (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(left_d), .q_o(left), .err_o(err.left)
  );

  logic [DIVISOR_BITS-1:0] timer, timer_d;
  hwres_reg #(.WIDTH(DIVISOR_BITS), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_timer (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(timer_d), .q_o(timer), .err_o(err.timer)
  );

  logic [8:0] shift, shift_d;
  hwres_reg #(.WIDTH(9), .RESET(9'h1FF), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_NONE)) u_shift (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(shift_d), .q_o(shift), .err_o(err.shift)
  );

  logic tick;
  assign ready_o = left == 0;
  assign tick = timer == 0 || timer == 1 && !LongBits[left];
  assign timer_d = ready_o || tick ? divisor_i : timer - 1'b1;
  assign left_d = ready_o ? (valid_i ? Bits : 4'd0) : left - 4'(tick);
  assign shift_d = ready_o ? (valid_i ? {data_i, 1'b0} : '1) : tick ? {1'b1, shift[8:1]} : shift;
  assign tx_o = shift[0];
  assign err_o = |err;
endmodule

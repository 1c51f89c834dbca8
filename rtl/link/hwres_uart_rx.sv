// Receives 8N1 bytes. valid_o pulses in the middle of a good stop bit, and break_o once the
// line has been low for 31 bit times. divisor_i is the clock cycles in a bit, at least 4.
module hwres_uart_rx #(
  parameter int DIVISOR_BITS = 8,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic                    clk_i,
  input  logic                    rst_i,
  input  logic [DIVISOR_BITS-1:0] divisor_i,
  input  logic                    rx_i,
  output logic                    valid_o,
  output logic [7:0]              data_o,
  output logic                    break_o,
  output logic                    idle_o,
  output logic                    err_o
);
  // Copies of a synchroniser could disagree with no fault at all. A majority over time takes
  // their place, and removes one-cycle glitches on the line as well.
  logic [3:0] samples_q;
  logic line, unused_differ;
  always_ff @(posedge clk_i) samples_q <= rst_i ? '1 : {samples_q[2:0], rx_i};
  hwres_voter u_filter (
    .a_i(samples_q[1]), .b_i(samples_q[2]), .c_i(samples_q[3]), .vote_o(line), .differ_o(unused_differ)
  );

  struct packed {
    logic phase, timer, shift;
  } err;

  // 0 idle, 1 start bit, 2 to 9 data, 10 stop bit; above that the line is stuck low.
  logic [4:0] phase, phase_d;
  hwres_reg #(.WIDTH(5), .PROTECTION(PROTECTION)) u_phase (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(phase_d), .q_o(phase), .err_o(err.phase)
  );

  logic [DIVISOR_BITS-1:0] timer, timer_d;
  hwres_reg #(.WIDTH(DIVISOR_BITS), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_timer (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(timer_d), .q_o(timer), .err_o(err.timer)
  );

  logic [7:0] shift, shift_d;
  hwres_reg #(.WIDTH(8), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_NONE)) u_shift (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(shift_d), .q_o(shift), .err_o(err.shift)
  );

  logic tick, in_data;
  assign idle_o = phase == 0;
  assign tick = !idle_o && timer <= 1;
  assign in_data = phase >= 2 && phase <= 9;
  assign timer_d = idle_o ? divisor_i >> 1 : tick ? divisor_i : timer - 1'b1;
  assign phase_d = idle_o ? 5'(!line) : !tick ? phase : line && !in_data ? '0 : phase + 5'(phase != 31);
  assign shift_d = tick && in_data ? {line, shift[7:1]} : shift;
  assign valid_o = tick && phase == 10 && line;
  assign data_o = shift;
  assign break_o = phase == 31;
  assign err_o = |err;
endmodule

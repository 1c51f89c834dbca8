// Receives 8N1 bytes. valid_o pulses in the middle of a good stop bit.
//
// A bit lasts divisor_i + FRACTION / 256 clock cycles, at least 4.
module hwres_uart_rx #(
  parameter int DIVISOR_BITS = 8,
  parameter int FRACTION = 0,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic                    clk_i,
  input  logic                    rst_i,
  input  logic [DIVISOR_BITS-1:0] divisor_i,
  input  logic                    rx_i,
  output logic                    valid_o,
  output logic [7:0]              data_o,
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

  // The data bits are the phases between StartBit and StopBit. After a bad stop bit, the receiver waits in
  // StuckLow for the line to rise.
  localparam logic [3:0] Idle = 4'd0, StartBit = 4'd1, StopBit = 4'd10, StuckLow = 4'd11;
  localparam logic [15:0] LongPhases = hwres_pkg::long_intervals(FRACTION, 1) << StartBit;

  logic [3:0] phase, phase_d;
  hwres_reg #(.WIDTH(4), .PROTECTION(PROTECTION)) u_phase (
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
  assign idle_o = phase == Idle;
  assign tick = !idle_o && (timer == 0 || timer == 1 && !LongPhases[phase]);
  assign in_data = phase > StartBit && phase < StopBit;
  assign timer_d = idle_o ? divisor_i >> 1 : tick ? divisor_i : timer - 1'b1;
  assign shift_d = tick && in_data ? {line, shift[7:1]} : shift;

  always_comb begin
    phase_d = phase;
    if (idle_o && !line) phase_d = StartBit;
    else if (tick && line && !in_data) phase_d = Idle;
    else if (tick && phase < StuckLow) phase_d = phase + 1'b1;
  end

  assign valid_o = tick && phase == StopBit && line;
  assign data_o = shift;
  assign err_o = |err;
endmodule

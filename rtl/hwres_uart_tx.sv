// Sends 8N1 bytes. divisor_i is the clock cycles in a bit.
`include "hwres.svh"
module hwres_uart_tx #(
  parameter int DIVISOR_BITS = 8,
  parameter int PROTECTION = 1
) (
  input  logic                    clk_i,
  input  logic                    rst_i,
  input  logic [DIVISOR_BITS-1:0] divisor_i,
  input  logic                    valid_i,
  output logic                    ready_o,
  input  logic [7:0]              data_i,
  output logic                    tx_o,
  output logic                    bad_o
);
  `HWRES_CONTROL(left, 4)  // bits still to send
  `HWRES_DATA(timer, DIVISOR_BITS)
  `HWRES_COVERED(shift, 9, 9'h1FF)

  logic tick;
  assign ready_o = left == 0;
  assign tick = timer <= 1;
  assign timer_d = ready_o || tick ? divisor_i : timer - 1'b1;
  assign left_d = ready_o ? (valid_i ? 4'd10 : 4'd0) : left - 4'(tick);
  assign shift_d = ready_o ? (valid_i ? {data_i, 1'b0} : '1) : tick ? {1'b1, shift[8:1]} : shift;
  assign tx_o = shift[0];
  assign bad_o = left_bad || timer_bad || shift_bad;
endmodule

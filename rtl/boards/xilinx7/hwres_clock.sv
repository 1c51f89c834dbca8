// A 7-series PLL: clk_o is clk_i * CLKFBOUT_MULT / DIVCLK_DIVIDE / CLKOUT0_DIVIDE.
module hwres_clock #(
  parameter CLKIN1_PERIOD = 10.0,  // ns
  parameter int DIVCLK_DIVIDE = 1,
  parameter int CLKFBOUT_MULT = 9,
  parameter int CLKOUT0_DIVIDE = 15
) (
  input  logic clk_i,
  output logic clk_o,
  output logic locked_o
);
  logic feedback, unbuffered;
  PLLE2_BASE #(
    .CLKIN1_PERIOD(CLKIN1_PERIOD), .DIVCLK_DIVIDE(DIVCLK_DIVIDE), .CLKFBOUT_MULT(CLKFBOUT_MULT),
    .CLKOUT0_DIVIDE(CLKOUT0_DIVIDE)
  ) u_pll (
    .CLKIN1(clk_i), .CLKFBIN(feedback), .CLKFBOUT(feedback), .CLKOUT0(unbuffered), .LOCKED(locked_o),
    .RST(1'b0), .PWRDWN(1'b0)
  );
  BUFG u_buffer (.I(unbuffered), .O(clk_o));
endmodule

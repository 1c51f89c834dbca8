// The oscillator itself as the clock.
module hwres_clock (
  input  logic clk_i,
  output logic clk_o,
  output logic locked_o
);
  assign clk_o = clk_i;
  assign locked_o = 1'b1;
endmodule

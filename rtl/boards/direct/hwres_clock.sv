// The oscillator itself as the clock.
module hwres_clock (
  input  logic clk_i,
  output logic clk_o,
  output logic locked_o
);
  assign {clk_o, locked_o} = {clk_i, 1'b1};
endmodule

// Feeds the filter 60 random samples, and records its ports. To record again:
//   iverilog -o bench.vvp bench.v filter.v && vvp bench.vvp
`timescale 1ns / 1ns
module tb;
  reg clk = 0;
  reg rst_n = 0;
  reg signed [7:0] x = 0;
  reg x_valid = 0;
  wire x_ready;

  filter dut (.clk(clk), .rst_n(rst_n), .x(x), .x_valid(x_valid), .x_ready(x_ready));

  always #5 clk = !clk;

  initial begin
    $dumpfile("bench.vcd");
    $dumpvars(0, dut.clk, dut.rst_n, dut.x, dut.x_valid, dut.x_ready, dut.y, dut.y_valid, dut.error);
    repeat (2) @(posedge clk);
    rst_n <= 1;
    repeat (60) begin
      x <= $random;
      x_valid <= 1;
      @(posedge clk);
      x_valid <= 0;
      repeat (9) @(posedge clk);
    end
    $finish;
  end
endmodule

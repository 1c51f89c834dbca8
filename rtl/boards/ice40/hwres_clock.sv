// An iCE40 PLL: clk_o is clk_i * (DIVF + 1) / (DIVR + 1) / 2^DIVQ.
module hwres_clock #(
  parameter logic [3:0] DIVR = 0,
  parameter logic [6:0] DIVF = 79,
  parameter logic [2:0] DIVQ = 5,
  parameter logic [2:0] FILTER_RANGE = 1,
  parameter bit PAD = 1  // clk_i is on the PLL's own pin, which the PLL takes over
) (
  input  logic clk_i,
  output logic clk_o,
  output logic locked_o
);
  if (PAD) begin : g_pad
    SB_PLL40_PAD #(
      .FEEDBACK_PATH("SIMPLE"), .DIVR(DIVR), .DIVF(DIVF), .DIVQ(DIVQ), .FILTER_RANGE(FILTER_RANGE)
    ) u_pll (
      .PACKAGEPIN(clk_i), .PLLOUTGLOBAL(clk_o), .LOCK(locked_o), .RESETB(1'b1), .BYPASS(1'b0)
    );
  end else begin : g_core
    SB_PLL40_CORE #(
      .FEEDBACK_PATH("SIMPLE"), .DIVR(DIVR), .DIVF(DIVF), .DIVQ(DIVQ), .FILTER_RANGE(FILTER_RANGE)
    ) u_pll (
      .REFERENCECLK(clk_i), .PLLOUTGLOBAL(clk_o), .LOCK(locked_o), .RESETB(1'b1), .BYPASS(1'b0)
    );
  end
endmodule

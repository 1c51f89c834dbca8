// A Gowin PLL: clk_o is clk_i * (FBDIV_SEL + 1) / (IDIV_SEL + 1), and its oscillator runs ODIV_SEL times as fast.
module hwres_clock #(
  parameter DEVICE = "GW2A-18C",
  parameter FCLKIN = "27",  // MHz
  parameter int IDIV_SEL = 0,
  parameter int FBDIV_SEL = 1,
  parameter int ODIV_SEL = 16
) (
  input  logic clk_i,
  output logic clk_o,
  output logic locked_o
);
  rPLL #(.DEVICE(DEVICE), .FCLKIN(FCLKIN), .IDIV_SEL(IDIV_SEL), .FBDIV_SEL(FBDIV_SEL), .ODIV_SEL(ODIV_SEL)) u_pll (
    .CLKIN(clk_i), .CLKOUT(clk_o), .LOCK(locked_o), .CLKFB(1'b0), .RESET(1'b0), .RESET_P(1'b0),
    .FBDSEL(6'b0), .IDSEL(6'b0), .ODSEL(6'b0), .PSDA(4'b0), .DUTYDA(4'b0), .FDLY(4'b0)
  );
endmodule

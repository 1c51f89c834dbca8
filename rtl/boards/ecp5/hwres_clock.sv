// An ECP5 PLL: clk_o is clk_i * CLKFB_DIV / CLKI_DIV, and its oscillator runs CLKOP_DIV times as fast.
module hwres_clock #(
  parameter int CLKI_DIV = 5,
  parameter int CLKFB_DIV = 16,
  parameter int CLKOP_DIV = 7
) (
  input  logic clk_i,
  output logic clk_o,
  output logic locked_o
);
  // The attributes set the loop filter.
  (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
  EHXPLLL #(
    .CLKI_DIV(CLKI_DIV), .CLKFB_DIV(CLKFB_DIV), .CLKOP_DIV(CLKOP_DIV), .CLKOP_CPHASE(CLKOP_DIV - 1),
    .CLKOP_ENABLE("ENABLED"), .FEEDBK_PATH("CLKOP")
  ) u_pll (
    .CLKI(clk_i), .CLKFB(clk_o), .CLKOP(clk_o), .LOCK(locked_o), .RST(1'b0), .STDBY(1'b0), .ENCLKOP(1'b0),
    .PHASESEL0(1'b0), .PHASESEL1(1'b0), .PHASEDIR(1'b1), .PHASESTEP(1'b1), .PHASELOADREG(1'b1), .PLLWAKESYNC(1'b0)
  );
endmodule

// An ECP5 PLL. Its oscillator runs at clk_i * CLKOP_DIV / CLKI_DIV, and clk_o is that over CLKOS_DIV.
// The primary output only closes the loop, which leaves the core's frequency free of the phase detector's.
module hwres_clock #(
  parameter int CLKI_DIV = 1,
  parameter int CLKOP_DIV = 31,
  parameter int CLKOS_DIV = 10
) (
  input  logic clk_i,
  output logic clk_o,
  output logic locked_o
);
  logic feedback;
  // The attributes set the loop filter.
  (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
  EHXPLLL #(
    .CLKI_DIV(CLKI_DIV), .CLKFB_DIV(1), .FEEDBK_PATH("CLKOP"),
    .CLKOP_ENABLE("ENABLED"), .CLKOP_DIV(CLKOP_DIV), .CLKOP_CPHASE(CLKOP_DIV - 1),
    .CLKOS_ENABLE("ENABLED"), .CLKOS_DIV(CLKOS_DIV), .CLKOS_CPHASE(CLKOS_DIV - 1)
  ) u_pll (
    .CLKI(clk_i), .CLKFB(feedback), .CLKOP(feedback), .CLKOS(clk_o), .LOCK(locked_o), .RST(1'b0), .STDBY(1'b0),
    .ENCLKOP(1'b0), .PHASESEL0(1'b0), .PHASESEL1(1'b0), .PHASEDIR(1'b1), .PHASESTEP(1'b1), .PHASELOADREG(1'b1),
    .PLLWAKESYNC(1'b0)
  );
endmodule

// Holds an error signal for one cycle on its way to the alarms. An upset here is a false alarm.
module hwres_flag #(
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic clk_i,
  input  logic rst_i,
  input  logic err_i,
  output logic err_o
);
  if (PROTECTION != hwres_pkg::PROTECTION_NONE) begin : g_held
    logic bad_q;
    always_ff @(posedge clk_i) bad_q <= !rst_i && err_i;
    assign err_o = bad_q;
  end else begin : g_bare
    logic unused;
    assign unused = ^{clk_i, rst_i, err_i};
    assign err_o = 1'b0;
  end
endmodule

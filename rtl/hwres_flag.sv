// Holds an error signal for one cycle on its way to the alarms. An upset here is a false alarm.
module hwres_flag #(
  parameter int PROTECTION = 1
) (
  input  logic clk_i,
  input  logic rst_i,
  input  logic bad_i,
  output logic bad_o
);
  if (PROTECTION > 0) begin : g_held
    logic bad_q;
    always_ff @(posedge clk_i) bad_q <= !rst_i && bad_i;
    assign bad_o = bad_q;
  end else begin : g_bare
    logic unused;
    assign unused = ^{clk_i, rst_i, bad_i};
    assign bad_o = 1'b0;
  end
endmodule

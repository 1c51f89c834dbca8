// A delay line with two interleaved parity bits that travel from end to end.
//
// It moves while run_i is high, and takes in d_i, or 0 if take_i is low. taps_o holds every stage,
// the newest in the low bits. An upset in any stage raises err_o when that word reaches q_o.
`include "hwres.svh"
module hwres_pipe #(
  parameter int WIDTH = 1,
  parameter int DEPTH = 1,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic                   clk_i,
  input  logic                   rst_i,
  input  logic                   run_i,
  input  logic                   take_i,
  input  logic [WIDTH-1:0]       d_i,
  output logic [WIDTH-1:0]       q_o,
  output logic [DEPTH*WIDTH-1:0] taps_o,
  output logic                   err_o
);
  logic [DEPTH*WIDTH-1:0] line_q;
  always_ff @(posedge clk_i) begin
    if (rst_i) line_q <= '0;
    else if (run_i) line_q <= (DEPTH * WIDTH)'({line_q, take_i ? d_i : WIDTH'(0)});
  end
  assign taps_o = line_q;
  assign q_o = line_q[(DEPTH-1)*WIDTH+:WIDTH];

  if (PROTECTION != hwres_pkg::PROTECTION_NONE) begin : g_parity
    `HWRES_PRESERVE logic [2*DEPTH-1:0] parity_q;
    always_ff @(posedge clk_i) begin
      if (rst_i) parity_q <= '0;
      else if (run_i) parity_q <= (2 * DEPTH)'({parity_q, take_i ? hwres_pkg::interleaved_parity(64'(d_i)) : 2'b0});
    end
    assign err_o = run_i && parity_q[2*DEPTH-2+:2] != hwres_pkg::interleaved_parity(64'(q_o));
  end else begin : g_bare
    assign err_o = 1'b0;
  end
endmodule

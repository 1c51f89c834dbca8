// Raises bite_o for one cycle after 2^BITS cycles without a kick.
`include "hwres.svh"
module hwres_watchdog #(
  parameter int BITS = 15,
  parameter int PROTECTION = 1
) (
  input  logic clk_i,
  input  logic rst_i,
  input  logic kick_i,
  output logic bite_o,
  output logic bad_o
);
  `HWRES_CLEARED(count, BITS + 1, kick_i || bite_o, 1'b1, count + 1'b1)
  assign bite_o = count[BITS];

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .bad_i(count_bad), .bad_o);
endmodule

// Raises bite_o for one cycle after 2^BITS cycles without a kick.
module hwres_watchdog #(
  parameter int BITS = 15,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic clk_i,
  input  logic rst_i,
  input  logic kick_i,
  output logic bite_o,
  output logic err_o
);
  struct packed {
    logic count;
  } err;

  logic [BITS:0] count;
  hwres_reg #(.WIDTH(BITS + 1), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_count (
    .clk_i, .rst_i(rst_i || kick_i || bite_o), .load_i(1'b1), .d_i(count + 1'b1), .q_o(count), .err_o(err.count)
  );
  assign bite_o = count[BITS];

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(|err), .err_o);
endmodule

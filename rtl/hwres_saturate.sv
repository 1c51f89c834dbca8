// Clamps a signed number to a narrower word, symmetrically: the result is never the most
// negative code, so that a state of -1 always means a fault.
module hwres_saturate #(
  parameter int WIDE = 20,
  parameter int BITS = 16
) (
  input  logic [WIDE-1:0] value_i,
  output logic [BITS-1:0] value_o
);
  localparam logic [BITS-1:0] One = {1'b0, {(BITS - 1) {1'b1}}};

  logic negative, above, below;
  assign negative = value_i[WIDE-1];
  assign above = !negative && |value_i[WIDE-2:BITS-1];
  assign below = negative && (!(&value_i[WIDE-2:BITS-1]) || value_i[BITS-2:0] == '0);
  assign value_o = above ? One : below ? -One : value_i[BITS-1:0];
endmodule

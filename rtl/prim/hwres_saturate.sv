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

`ifdef FORMAL
  localparam logic signed [63:0] Limit = (64'sd1 <<< (BITS - 1)) - 64'sd1;
  logic signed [63:0] f_in, f_out;
  assign f_in = {{(64 - WIDE) {value_i[WIDE-1]}}, value_i};
  assign f_out = {{(64 - BITS) {value_o[BITS-1]}}, value_o};
  always_comb begin
    assert (f_out == (f_in > Limit ? Limit : f_in < -Limit ? -Limit : f_in));
    cover (f_in > Limit);
    cover (f_in == -Limit - 64'sd1);
  end
`endif
endmodule

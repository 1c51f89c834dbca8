// The bitwise majority of three copies.
module hwres_voter #(
  parameter int WIDTH = 1
) (
  input  logic [WIDTH-1:0] a_i,
  input  logic [WIDTH-1:0] b_i,
  input  logic [WIDTH-1:0] c_i,
  output logic [WIDTH-1:0] vote_o,
  output logic             differ_o
);
  assign vote_o = (a_i & b_i) | (a_i & c_i) | (b_i & c_i);
  assign differ_o = |((a_i ^ b_i) | (a_i ^ c_i));

`ifdef FORMAL
  // Any two copies that agree decide, whatever the third holds.
  always_comb begin
    for (int i = 0; i < WIDTH; i++) assert (vote_o[i] == (2'(a_i[i]) + 2'(b_i[i]) + 2'(c_i[i]) >= 2'd2));
    assert (differ_o == !(a_i == b_i && b_i == c_i));
    cover (differ_o && vote_o != a_i);
  end
`endif
endmodule

// A techmap rule: where four banks of look-up-table RAM meet, use the slice's own multiplexer.
// Two look-up tables in a row would have a routed wire between them.
(* techmap_celltype = "$bmux" *)
module banks #(
  parameter WIDTH = 1,
  parameter S_WIDTH = 2
) (
  input  [(WIDTH<<S_WIDTH)-1:0] A,
  input  [S_WIDTH-1:0]          S,
  output [WIDTH-1:0]            Y
);
  wire _TECHMAP_FAIL_ = S_WIDTH != 2;
  genvar i;
  for (i = 0; i < WIDTH; i = i + 1) begin : g_bit
    wire low, high;
    LUT4 #(.INIT(16'hCACA)) u_low (.A(A[i]), .B(A[WIDTH+i]), .C(S[0]), .D(1'b0), .Z(low));
    LUT4 #(.INIT(16'hCACA)) u_high (.A(A[2*WIDTH+i]), .B(A[3*WIDTH+i]), .C(S[0]), .D(1'b0), .Z(high));
    PFUMX u_either (.BLUT(low), .ALUT(high), .C0(S[1]), .Z(Y[i]));
  end
endmodule

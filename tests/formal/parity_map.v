// Restates a parity as a chain of XORs on two-bit vectors. z3 cancels equal terms of a vector XOR at once,
// whereas a Boolean XOR goes to its SAT solver, which takes exponential time over parities.
(* techmap_celltype = "$reduce_xor" *)
module parity #(parameter A_SIGNED = 0, A_WIDTH = 1, Y_WIDTH = 1) (input [A_WIDTH-1:0] A, output [Y_WIDTH-1:0] Y);
  wire [2*A_WIDTH+1:0] chain;
  assign chain[1:0] = 2'b0;
  genvar i;
  for (i = 0; i < A_WIDTH; i = i + 1) assign chain[2*i+2+:2] = chain[2*i+:2] ^ {2{A[i]}};
  assign Y = chain[2*A_WIDTH];
endmodule

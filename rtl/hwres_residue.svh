// Arithmetic modulo 3, for inclusion in a module. A residue is {is 2, is 1}.
// A wrong bit changes a number by a power of two, which is never a multiple of 3.

function automatic logic [1:0] residue_add(input logic [1:0] a, input logic [1:0] b);
  logic differ;
  differ = (a[0] | b[1]) ^ (a[1] | b[0]);
  residue_add = {(a[0] | b[0]) ^ differ, (a[1] | b[1]) ^ differ};
endfunction

// Of a two's complement number of even width: `bits` is that number, zero-extended.
// Each pair of bits is a base-4 digit and 4 is 1 modulo 3, so the digits are summed in a tree.
function automatic logic [1:0] residue(input logic [63:0] bits, input logic negative);
  logic [63:0] one, two, differ, next_one;
  one = bits & ~(bits >> 1);
  two = ~bits & (bits >> 1);
  for (int half = 32; half >= 2; half = half / 2) begin
    differ = (one | (two >> half)) ^ (two | (one >> half));
    next_one = (two | (two >> half)) ^ differ;
    two = (one | (one >> half)) ^ differ;
    one = next_one;
  end
  residue = residue_add({two[0], one[0]}, {negative, 1'b0});
endfunction

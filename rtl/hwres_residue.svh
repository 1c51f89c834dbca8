// Arithmetic modulo 3, for inclusion in a module. A residue is {is 2, is 1}.
// A wrong bit changes a number by a power of two, which is never a multiple of 3.

function automatic logic [1:0] residue_add(input logic [1:0] a, input logic [1:0] b);
  logic differ;
  differ = (a[0] | b[1]) ^ (a[1] | b[0]);
  residue_add = {(a[0] | b[0]) ^ differ, (a[1] | b[1]) ^ differ};
endfunction

// Each pair of bits is a base-4 digit and 4 is 1 modulo 3, so a number's digits are summed in a tree.
// This gives the residues of two numbers of at most `width` bits, one at bit 32 and one at bit 0, for
// the price of one in simulation. `signs` marks the low bit of each digit that holds a sign.
function automatic logic [3:0] residue_pair(input logic [63:0] bits, input logic [63:0] signs, input int width);
  logic [63:0] one, two, differ, next_one;
  one = (bits ^ (bits >> 1)) & (bits | signs);
  two = (bits >> 1) & ~(bits ^ signs);
  for (int half = 32; half >= 2; half = half / 2) begin
    if (half < width) begin
      differ = (one | (two >> half)) ^ (two | (one >> half));
      next_one = (two | (two >> half)) ^ differ;
      two = (one | (one >> half)) ^ differ;
      one = next_one;
    end
  end
  residue_pair = {two[32], one[32], two[0], one[0]};
endfunction

// Of one number, zero-extended. A signed one must have an even width.
function automatic logic [1:0] residue(input logic [63:0] bits, input logic is_signed, input int width);
  residue = 2'(residue_pair(bits, 64'(is_signed) << (width - 2), width));
endfunction

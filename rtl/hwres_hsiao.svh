// The parity-check matrix of a Hsiao SECDED code, for inclusion in a module.

// The data bits that check bit `check` covers. Data bit i has as its column the i-th
// smallest number with an odd count of ones, three or more.
function automatic logic [63:0] hsiao_row(input int width, input int check);
  int found;
  hsiao_row = 64'b0;
  found = 0;
  for (int candidate = 7; found < width; candidate++) begin
    if (^candidate && (candidate & (candidate - 1)) != 0) begin
      if (((candidate >> check) & 1) == 1) hsiao_row = hsiao_row | (64'b1 << found);
      found = found + 1;
    end
  end
endfunction

// The types, constants and functions that the modules share. Compile this file first.
//
// A name that ends in _q is a flip-flop and `mem` is a memory. Nothing else holds state, and simulation
// reaches them by those names to inject faults. A protected register is an instance `u_NAME` of hwres_reg:
// its input is NAME_d, its checked or voted output is NAME, and its flip-flops are `u_NAME.*_q`.
//
// A module gathers the errors of its registers in one packed struct, `err`, and reports the OR of it.
// So lint finds a register whose error is not connected, and a field that nothing drives.
//
// Yosys's read_verilog has no `import`, so modules write `hwres_pkg::` in full. It also cannot see this
// package's constants from inside its functions.
package hwres_pkg;
  /* verilator lint_off UNUSEDPARAM */
  `include "hwres_protocol.svh"

  // How hwres_reg guards its contents at `detect`.
  typedef enum int {
    GUARD_NONE   = 0,  // for what a frame's CRC covers
    GUARD_PARITY = 1,  // for data
    GUARD_COPY   = 2   // for control: duplication with comparison
  } guard_e;

  localparam logic [31:0] CRC_START = 32'hFFFF_FFFF;
  // What a CRC register holds after a message and its own CRC.
  localparam logic [31:0] CRC_GOOD = 32'hDEBB_20E3;
  /* verilator lint_on UNUSEDPARAM */

  // ---- Widths

  // The width of a stored word: its data and its check bits.
  function automatic int code_width(input int width, input int protection);
    case (protection)
      0: code_width = width;  // PROTECTION_NONE
      1: code_width = width + 1;  // PROTECTION_DETECT: parity
      default: code_width = width + (width <= 11 ? 5 : width <= 26 ? 6 : 7);  // PROTECTION_CORRECT: SECDED
    endcase
  endfunction

  // The width of the register bus: whole bytes that hold any code word. The widest data has 30 bits.
  function automatic int bus_width(input int protection);
    bus_width = (code_width(30, protection) + 7) / 8 * 8;
  endfunction

  // ---- Error-correcting code

  // The data bits that check bit `check` of a Hsiao SECDED code covers. Data bit i has as its column
  // the i-th smallest number with an odd count of ones, three or more.
  function automatic logic [63:0] hsiao_row(input int width, input int check);
    logic [63:0] row;
    int found;
    row = 64'b0;
    found = 0;
    for (int candidate = 7; found < width; candidate++) begin
      if (^candidate && (candidate & (candidate - 1)) != 0) begin
        if (((candidate >> check) & 1) == 1) row = row | (64'b1 << found);
        found = found + 1;
      end
    end
    hsiao_row = row;
  endfunction

  // ---- CRC-32 as in zlib, a byte at a time

  function automatic logic [31:0] crc_byte(input logic [31:0] so_far, input logic [7:0] octet);
    logic [31:0] work;
    work = so_far ^ {24'b0, octet};
    for (int i = 0; i < 8; i++) work = (work >> 1) ^ ({32{work[0]}} & 32'hEDB8_8320);
    crc_byte = work;
  endfunction

  // ---- Arithmetic modulo 3. A residue is {is 2, is 1}.
  // One wrong bit changes a number by a power of two, which is never a multiple of 3.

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
    for (int span = 32; span >= 2; span = span / 2) begin
      if (span < width) begin
        differ = (one | (two >> span)) ^ (two | (one >> span));
        next_one = (two | (two >> span)) ^ differ;
        two = (one | (one >> span)) ^ differ;
        one = next_one;
      end
    end
    residue_pair = {two[32], one[32], two[0], one[0]};
  endfunction

  // Of one number, zero-extended. A signed one must have an even width.
  function automatic logic [1:0] residue(input logic [63:0] bits, input logic is_signed, input int width);
    residue = 2'(residue_pair(bits, 64'(is_signed) << (width - 2), width));
  endfunction
endpackage

// The one memory wrapper: code words in, checked data out, and write-back of what it mends.
//
// A read in cycle t gives raw_o and data_o in t+1; data_o is 0 after a cycle with no read, so
// that power-up contents never enter the design. If check_i was high too, a bad word raises
// bad_o in t+2 with its address, and lost_o as well if data_o was wrong.
`include "hwres.svh"
module hwres_ram #(
  parameter int WIDTH = 16,
  parameter int DEPTH = 256,
  parameter int PROTECTION = 1,
  localparam int CODE = `HWRES_CODE(WIDTH, PROTECTION),
  localparam int ADDRESS = $clog2(DEPTH)
) (
  input  logic               clk_i,
  input  logic               rst_i,
  input  logic               write_i,
  input  logic [ADDRESS-1:0] write_address_i,
  input  logic [CODE-1:0]    write_code_i,
  input  logic               read_i,
  input  logic               check_i,
  input  logic               scrub_i,
  input  logic [ADDRESS-1:0] read_address_i,
  output logic [CODE-1:0]    raw_o,
  output logic [WIDTH-1:0]   data_o,
  output logic               bad_o,
  output logic               lost_o,
  output logic [ADDRESS-1:0] bad_address_o
);
  // The design never uses a word that it reads while it is being written.
  (* no_rw_check *) logic [CODE-1:0] mem[DEPTH];
  logic [CODE-1:0] word_q, word;
  logic wrong, mended, write_back;
  logic [ADDRESS-1:0] back_address;

  `HWRES_CONTROL(valid, 1)
  assign valid_d = read_i;

  always_ff @(posedge clk_i) begin
    if (write_i || write_back) mem[write_i ? write_address_i : back_address] <= write_back && !write_i ? word : write_code_i;
    if (read_i) word_q <= mem[read_address_i];
  end

  hwres_decode #(.WIDTH(WIDTH), .PROTECTION(PROTECTION)) u_decode (
    .code_i(word_q), .code_o(word), .bad_o(wrong), .mended_o(mended)
  );
  assign raw_o = word_q;
  assign data_o = valid ? word[WIDTH-1:0] : '0;

  // These registers matter only while a word is bad, so an upset in one alone does no harm.
  if (PROTECTION > 0) begin : g_report
    logic checked_q, bad_q, lost_q;
    logic [ADDRESS-1:0] address_q, bad_address_q;
    logic found;
    assign found = valid && checked_q && wrong;
    always_ff @(posedge clk_i) begin
      checked_q <= !rst_i && check_i;
      bad_q <= !rst_i && (found || valid_bad);
      lost_q <= !rst_i && (found && !mended || PROTECTION == 1 && valid_bad);
      address_q <= read_address_i;
      bad_address_q <= address_q;
    end
    assign write_back = PROTECTION == 2 && scrub_i && found && mended;
    assign back_address = address_q;
    assign {bad_o, lost_o, bad_address_o} = {bad_q, lost_q, bad_address_q};
  end else begin : g_bare
    logic unused;
    assign unused = ^{check_i, scrub_i, wrong, mended, valid_bad};
    assign {write_back, back_address, bad_o, lost_o, bad_address_o} = '0;
  end
endmodule

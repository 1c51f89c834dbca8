// The one memory wrapper: code words in, checked data out, and write-back of what it mends.
//
// A read in cycle t gives raw_o and data_o from t+1 until the next read. Before the first they are
// unknown, so take data_o only after a read. If check_i was high too, a bad word raises bad_o in
// t+2 with its address, and lost_o as well if data_o was wrong.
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
  logic [ADDRESS-1:0] write_address;

  always_ff @(posedge clk_i) begin
    if (write_i || write_back) mem[write_address] <= write_back && !write_i ? word : write_code_i;
    if (read_i) word_q <= mem[read_address_i];
  end

  hwres_decode #(.WIDTH(WIDTH), .PROTECTION(PROTECTION)) u_decode (
    .code_i(word_q), .code_o(word), .bad_o(wrong), .mended_o(mended)
  );
  assign raw_o = word_q;
  assign data_o = word[WIDTH-1:0];

  // These registers matter only while a word is bad, so an upset in one alone does no harm.
  if (PROTECTION > 0) begin : g_report
    logic checked_q, bad_q, found;
    logic [ADDRESS-1:0] address_q, bad_address_q;
    assign found = checked_q && wrong;
    always_ff @(posedge clk_i) begin
      checked_q <= !rst_i && read_i && check_i;
      bad_q <= !rst_i && found;
      if (read_i) address_q <= read_address_i;
      bad_address_q <= address_q;
    end
    assign write_back = PROTECTION == 2 && scrub_i && found && mended;
    assign write_address = PROTECTION == 2 && !write_i ? address_q : write_address_i;
    assign {bad_o, bad_address_o} = {bad_q, bad_address_q};

    if (PROTECTION == 2) begin : g_mends
      hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .bad_i(found && !mended), .bad_o(lost_o));
    end else begin : g_loses
      assign lost_o = bad_q;
    end
  end else begin : g_bare
    logic unused;
    assign unused = ^{rst_i, check_i, scrub_i, wrong, mended};
    assign write_address = write_address_i;
    assign {write_back, bad_o, lost_o, bad_address_o} = '0;
  end
endmodule

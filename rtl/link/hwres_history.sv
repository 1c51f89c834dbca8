// Serves the SIGNATURE and HISTORY columns, a byte at a time, from one single-port RAM.
//
// A row of the history is {alarms, low 24 bits of the signature}, and takes four cycles of record_i, one
// for each byte. data_o follows row_i and byte_i by two cycles. Nothing here has check bits: the history
// only tells the host where to look, and the host compares the signature with its own.
//
// The bridge has already advanced its counters when it comes here, so row_i is the row's number plus one.
module hwres_history #(
  parameter int ROWS = 4096,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT,
  localparam int ROW = $clog2(ROWS)
) (
  input  logic           clk_i,
  input  logic           rst_i,
  input  logic [31:0]    signature_i,
  input  logic [7:0]     alarms_i,
  input  logic           record_i,
  input  logic           read_i,
  input  logic           at_signature_i,  // read the SIGNATURE column, and not HISTORY
  input  logic [ROW-1:0] row_i,
  input  logic [2:0]     byte_i,          // 0 is the lowest
  output logic [7:0]     data_o,
  output logic           err_o
);
  // Row 0 of SIGNATURE is the high half, and row_i is then odd.
  logic [1:0] part;
  logic [7:0] signature_byte, recorded, stored;
  assign part = record_i ? byte_i[1:0] : {row_i[0], byte_i[0]};
  assign signature_byte = signature_i[8*part+:8];
  assign recorded = byte_i[1:0] == 2'd3 ? alarms_i : signature_byte;

  logic [ROW+1:0] address, unused_address;
  logic [7:0] unused_raw;
  logic unused_err, unused_uncorrectable;
  assign address = {row_i, byte_i[1:0]};
  hwres_ram #(.WIDTH(8), .DEPTH(4 * ROWS), .PROTECTION(hwres_pkg::PROTECTION_NONE)) u_bytes (
    .clk_i, .rst_i, .check_i(1'b0), .scrub_i(1'b0),
    .write_i(record_i), .write_address_i(address), .write_code_i(recorded),
    .read_i(read_i && !record_i), .read_address_i(address), .raw_o(unused_raw), .data_o(stored),
    .err_o(unused_err), .err_uncorrectable_o(unused_uncorrectable), .err_address_o(unused_address)
  );

  logic above;  // the request's words are wider than the column's
  assign above = byte_i[2] || at_signature_i && byte_i[1];
  hwres_reg #(.WIDTH(8), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_NONE)) u_octet (
    .clk_i, .rst_i(rst_i || read_i && above), .load_i(read_i), .d_i(at_signature_i ? signature_byte : stored),
    .q_o(data_o), .err_o
  );
endmodule

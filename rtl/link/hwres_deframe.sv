// Receives one request: undoes the escapes, buffers it, and checks its CRC before anything acts.
//
// held_o rises after the frame's END byte, with good_o, and no byte is accepted until
// release_i. The request without its CRC is then offered a byte at a time, until empty_o.
// A frame too short to be a request is dropped without a reply, so noise between frames costs nothing.
module hwres_deframe #(
  parameter int BUFFER = 512,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic       clk_i,
  input  logic       rst_i,
  input  logic       rx_valid_i,
  output logic       rx_ready_o,
  input  logic [7:0] rx_data_i,
  output logic       held_o,
  output logic       good_o,
  input  logic       release_i,
  output logic       valid_o,
  input  logic       pop_i,
  output logic [7:0] data_o,
  output logic       empty_o,
  output logic       err_o,
  output logic       buffer_err_o,
  output logic       buffer_err_uncorrectable_o
);
  localparam int Address = $clog2(BUFFER);
  localparam int Code = hwres_pkg::code_width(8, PROTECTION);

  struct packed {
    logic held, escaped, damaged, valid, empty, crc, length, position;
  } err;

  logic held, held_d;
  hwres_reg #(.PROTECTION(PROTECTION)) u_held (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(held_d), .q_o(held), .err_o(err.held)
  );

  logic escaped, escaped_d;
  hwres_reg #(.PROTECTION(PROTECTION)) u_escaped (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(escaped_d), .q_o(escaped), .err_o(err.escaped)
  );

  logic damaged, damaged_d;  // the frame is too long, or has a bad escape or CRC
  hwres_reg #(.PROTECTION(PROTECTION)) u_spoilt (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(damaged_d), .q_o(damaged), .err_o(err.damaged)
  );

  logic valid, valid_d;
  hwres_reg #(.PROTECTION(PROTECTION)) u_valid (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(valid_d), .q_o(valid), .err_o(err.valid)
  );

  logic empty, empty_d;
  hwres_reg #(.PROTECTION(PROTECTION)) u_empty (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(empty_d), .q_o(empty), .err_o(err.empty)
  );

  logic [31:0] crc, crc_d;
  hwres_reg #(.WIDTH(32), .RESET(hwres_pkg::CRC_START), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_NONE)) u_crc (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(crc_d), .q_o(crc), .err_o(err.crc)
  );

  logic arrives, ends, escapes, known, full, store, drop;
  logic [7:0] octet;
  logic [Address:0] length;
  hwres_reg #(.WIDTH(Address + 1), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_length (
    .clk_i, .rst_i(rst_i || drop), .load_i(store), .d_i(length + 1'b1), .q_o(length), .err_o(err.length)
  );

  logic [Address-1:0] position;
  hwres_reg #(.WIDTH(Address), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_position (
    .clk_i, .rst_i(rst_i || !held), .load_i(pop_i), .d_i(position + 1'b1), .q_o(position), .err_o(err.position)
  );

  assign rx_ready_o = !held;
  assign arrives = rx_valid_i && !held;
  assign ends = arrives && rx_data_i == hwres_pkg::LINK_END;
  assign escapes = !escaped && rx_data_i == hwres_pkg::LINK_ESC;
  assign known = rx_data_i == hwres_pkg::LINK_ESC_END || rx_data_i == hwres_pkg::LINK_ESC_ESC
              || rx_data_i == hwres_pkg::LINK_ESC_CAN;
  // The two low bits tell the three escapes apart.
  assign octet = !escaped ? rx_data_i
               : rx_data_i[1] ? hwres_pkg::LINK_CAN : rx_data_i[0] ? hwres_pkg::LINK_ESC : hwres_pkg::LINK_END;
  assign full = length[Address];
  assign store = arrives && !ends && !escapes && !full;
  assign drop = release_i || ends && length < (Address + 1)'(int'(hwres_pkg::LINK_HEADER) + 4);

  always_comb begin
    held_d = held;
    escaped_d = escaped;
    damaged_d = damaged;
    crc_d = crc;
    if (drop) begin
      held_d = 1'b0;
      escaped_d = 1'b0;
      damaged_d = 1'b0;
      crc_d = hwres_pkg::CRC_START;
    end else if (ends) begin
      held_d = 1'b1;
      damaged_d = damaged || escaped || crc != hwres_pkg::CRC_GOOD;
    end else if (arrives) begin
      escaped_d = escapes;
      damaged_d = damaged || full || escaped && !known;
      if (store) crc_d = hwres_pkg::crc_byte(crc, octet);
    end
  end
  // The last byte of the request has the four of the CRC after it.
  assign empty_d = held && (empty || pop_i && position + Address'(5) == length[Address-1:0]);
  assign valid_d = held && !empty && !pop_i && !release_i;
  assign held_o = held;
  assign good_o = !damaged;
  assign valid_o = valid;
  assign empty_o = empty;

  // The byte on offer is read and checked anew in every cycle, however long it waits.
  logic [Code-1:0] code, unused_raw;
  logic [Address-1:0] unused_address;
  hwres_encode #(.WIDTH(8), .PROTECTION(PROTECTION)) u_encode (.data_i(octet), .code_o(code));
  hwres_ram #(.WIDTH(8), .DEPTH(BUFFER), .PROTECTION(PROTECTION)) u_buffer (
    .clk_i, .rst_i, .check_i(!empty), .scrub_i(1'b0),
    .write_i(store), .write_address_i(length[Address-1:0]), .write_code_i(code),
    .read_i(held), .read_address_i(position), .raw_o(unused_raw), .data_o,
    .err_o(buffer_err_o), .err_uncorrectable_o(buffer_err_uncorrectable_o), .err_address_o(unused_address)
  );

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(|err), .err_o);
endmodule

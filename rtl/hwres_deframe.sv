// Receives one request: undoes the escapes, buffers it, and checks its CRC before anything acts.
//
// held_o rises after the frame's END byte, with good_o, and no byte is accepted until
// release_i. The request without its CRC is then offered a byte at a time, until empty_o.
// A frame too short to be a request is dropped without a reply, so noise between frames costs nothing.
`include "hwres.svh"
module hwres_deframe #(
  parameter int BUFFER = 512,
  parameter int PROTECTION = 1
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
  output logic       bad_o,
  output logic       buffer_bad_o,
  output logic       buffer_lost_o
);
  `include "hwres_crc.svh"
  localparam int Address = $clog2(BUFFER);
  localparam int Code = `HWRES_CODE(8, PROTECTION);

  `HWRES_CONTROL(held, 1)
  `HWRES_CONTROL(escaped, 1)
  `HWRES_CONTROL(spoilt, 1)
  `HWRES_CONTROL(valid, 1)
  `HWRES_CONTROL(empty, 1)
  `HWRES_COVERED(crc, 32, CrcStart)

  logic arrives, ends, escapes, known, full, store, drop;
  logic [7:0] octet;
  `HWRES_CLEARED(length, Address + 1, drop, store, length + 1'b1)
  `HWRES_CLEARED(position, Address, !held, pop_i, position + 1'b1)

  assign rx_ready_o = !held;
  assign arrives = rx_valid_i && !held;
  assign ends = arrives && rx_data_i == `HWRES_LINK_END;
  assign escapes = !escaped && rx_data_i == `HWRES_LINK_ESC;
  assign known = rx_data_i == `HWRES_LINK_ESC_END || rx_data_i == `HWRES_LINK_ESC_ESC;
  assign octet = !escaped ? rx_data_i : rx_data_i[0] ? 8'(`HWRES_LINK_ESC) : 8'(`HWRES_LINK_END);
  assign full = length[Address];
  assign store = arrives && !ends && !escapes && !full;
  assign drop = release_i || ends && length < (Address + 1)'(`HWRES_LINK_HEADER + 4);

  always_comb begin
    {held_d, escaped_d, spoilt_d} = {held, escaped, spoilt};
    crc_d = crc;
    if (drop) begin
      {held_d, escaped_d, spoilt_d} = '0;
      crc_d = CrcStart;
    end else if (ends) begin
      held_d = 1'b1;
      spoilt_d = spoilt || escaped || crc != CrcGood;
    end else if (arrives) begin
      escaped_d = escapes;
      spoilt_d = spoilt || full || escaped && !known;
      if (store) crc_d = crc_byte(crc, octet);
    end
  end
  // The last byte of the request has the four of the CRC after it.
  assign empty_d = held && (empty || pop_i && position + Address'(5) == length[Address-1:0]);
  assign valid_d = held && !empty && !pop_i && !release_i;
  assign {held_o, good_o, valid_o, empty_o} = {held, !spoilt, valid, empty};

  // The byte on offer is read and checked anew in every cycle, however long it waits.
  logic [Code-1:0] code, unused_raw;
  logic [Address-1:0] unused_address;
  hwres_encode #(.WIDTH(8), .PROTECTION(PROTECTION)) u_encode (.data_i(octet), .code_o(code));
  hwres_ram #(.WIDTH(8), .DEPTH(BUFFER), .PROTECTION(PROTECTION)) u_buffer (
    .clk_i, .rst_i, .check_i(!empty), .scrub_i(1'b0),
    .write_i(store), .write_address_i(length[Address-1:0]), .write_code_i(code),
    .read_i(held), .read_address_i(position), .raw_o(unused_raw), .data_o,
    .bad_o(buffer_bad_o), .lost_o(buffer_lost_o), .bad_address_o(unused_address)
  );

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (
    .clk_i, .rst_i, .bad_o,
    .bad_i(|{held_bad, escaped_bad, spoilt_bad, valid_bad, empty_bad, length_bad, position_bad, crc_bad})
  );
endmodule

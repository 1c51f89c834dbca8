// Sends replies: escapes each byte, and ends a frame with its CRC and END.
//
// Raise one of send_i, sum_i and end_i; it is taken in a cycle in which ready_o is high.
// sum_i adds data_i to the CRC without sending it, which lends the CRC to COMMIT:
// sum_good_o then says that the bytes ended in their own CRC, and clear_i starts afresh.
module hwres_frame #(
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT
) (
  input  logic       clk_i,
  input  logic       rst_i,
  input  logic       send_i,
  input  logic       sum_i,
  input  logic       end_i,
  input  logic       clear_i,
  input  logic [7:0] data_i,
  output logic       ready_o,
  output logic       sum_good_o,
  output logic       tx_valid_o,
  input  logic       tx_ready_i,
  output logic [7:0] tx_data_o,
  output logic       idle_o,
  output logic       err_o
);
  struct packed {
    logic full, escaping, tail, octet, crc;
  } err;

  logic full, full_d;
  hwres_reg #(.PROTECTION(PROTECTION)) u_full (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(full_d), .q_o(full), .err_o(err.full)
  );

  logic escaping, escaping_d;  // ESC goes out before `octet`
  hwres_reg #(.PROTECTION(PROTECTION)) u_escaping (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(escaping_d), .q_o(escaping), .err_o(err.escaping)
  );

  logic [2:0] tail, tail_d;  // bytes of CRC and END still to load
  hwres_reg #(.WIDTH(3), .PROTECTION(PROTECTION)) u_tail (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(tail_d), .q_o(tail), .err_o(err.tail)
  );

  logic [7:0] octet, octet_d;
  hwres_reg #(.WIDTH(8), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_NONE)) u_octet (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(octet_d), .q_o(octet), .err_o(err.octet)
  );

  logic [31:0] crc, crc_d;
  hwres_reg #(.WIDTH(32), .RESET(hwres_pkg::CRC_START), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_NONE)) u_crc (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(crc_d), .q_o(crc), .err_o(err.crc)
  );

  logic [7:0] plain;
  logic free, is_end, is_escape, is_cancel;
  assign plain = tail != 0 ? ~crc[7:0] : data_i;
  assign is_end = plain == hwres_pkg::LINK_END;
  assign is_escape = plain == hwres_pkg::LINK_ESC;
  assign is_cancel = plain == hwres_pkg::LINK_CAN;
  assign free = !full || tx_ready_i && !escaping;
  assign tx_valid_o = full;
  assign tx_data_o = escaping ? hwres_pkg::LINK_ESC : octet;
  assign ready_o = free && tail == 0;
  assign sum_good_o = crc == hwres_pkg::CRC_GOOD;
  assign idle_o = !full && tail == 0;

  always_comb begin
    full_d = !free || send_i || tail != 0;
    escaping_d = escaping && !tx_ready_i;
    tail_d = tail;
    octet_d = octet;
    crc_d = crc;
    if (free && (send_i || tail != 0)) begin
      escaping_d = tail != 1 && (is_end || is_escape || is_cancel);
      if (tail == 1) octet_d = hwres_pkg::LINK_END;
      else if (is_end) octet_d = hwres_pkg::LINK_ESC_END;
      else if (is_escape) octet_d = hwres_pkg::LINK_ESC_ESC;
      else if (is_cancel) octet_d = hwres_pkg::LINK_ESC_CAN;
      else octet_d = plain;
    end
    if (free && tail != 0) begin
      tail_d = tail - 1'b1;
      // Four shifts leave the register at its starting value.
      crc_d = {8'hFF, crc[31:8]};
    end else if (free) begin
      if (send_i || sum_i) crc_d = hwres_pkg::crc_byte(crc, data_i);
      if (end_i) tail_d = 3'd5;
    end
    if (clear_i) crc_d = hwres_pkg::CRC_START;
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(|err), .err_o);
endmodule

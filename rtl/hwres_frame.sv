// Sends replies: escapes each byte, and ends a frame with its CRC and END.
//
// Raise one of send_i, sum_i and end_i; it is taken in a cycle in which ready_o is high.
// sum_i adds data_i to the CRC without sending it, which lends the CRC to COMMIT:
// sum_good_o then says that the bytes ended in their own CRC, and clear_i starts afresh.
`include "hwres.svh"
module hwres_frame #(
  parameter int PROTECTION = 1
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
  output logic       bad_o
);
  `include "hwres_crc.svh"

  `HWRES_CONTROL(full, 1)
  `HWRES_CONTROL(escaping, 1)  // ESC goes out before `octet`
  `HWRES_CONTROL(tail, 3)      // bytes of CRC and END still to load
  `HWRES_COVERED(octet, 8, 0)
  `HWRES_COVERED(crc, 32, CrcStart)

  logic [7:0] plain;
  logic free, is_end, is_escape;
  assign plain = tail != 0 ? ~crc[7:0] : data_i;
  assign is_end = plain == `HWRES_LINK_END;
  assign is_escape = plain == `HWRES_LINK_ESC;
  assign free = !full || tx_ready_i && !escaping;
  assign tx_valid_o = full;
  assign tx_data_o = escaping ? 8'(`HWRES_LINK_ESC) : octet;
  assign ready_o = free && tail == 0;
  assign sum_good_o = crc == CrcGood;
  assign idle_o = !full && tail == 0;

  always_comb begin
    full_d = !free || send_i || tail != 0;
    escaping_d = escaping && !tx_ready_i;
    tail_d = tail;
    octet_d = octet;
    crc_d = crc;
    if (free && (send_i || tail != 0)) begin
      escaping_d = tail != 1 && (is_end || is_escape);
      octet_d = tail == 1 ? 8'(`HWRES_LINK_END)
              : is_end ? 8'(`HWRES_LINK_ESC_END) : is_escape ? 8'(`HWRES_LINK_ESC_ESC) : plain;
    end
    if (free && tail != 0) begin
      tail_d = tail - 1'b1;
      // Four shifts leave the register at its starting value.
      crc_d = {8'hFF, crc[31:8]};
    end else if (free) begin
      if (send_i || sum_i) crc_d = crc_byte(crc, data_i);
      if (end_i) tail_d = 3'd5;
    end
    if (clear_i) crc_d = CrcStart;
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (
    .clk_i, .rst_i, .bad_o, .bad_i(|{full_bad, escaping_bad, tail_bad, octet_bad, crc_bad})
  );
endmodule

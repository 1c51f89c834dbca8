// CRC-32 as in zlib, a byte at a time, for inclusion in a module.

localparam logic [31:0] CrcStart = 32'hFFFF_FFFF;
// What the register holds after a message and its own CRC.
localparam logic [31:0] CrcGood = 32'hDEBB_20E3;

function automatic logic [31:0] crc_byte(input logic [31:0] so_far, input logic [7:0] octet);
  logic [31:0] work;
  work = so_far ^ {24'b0, octet};
  for (int i = 0; i < 8; i++) work = (work >> 1) ^ ({32{work[0]}} & 32'hEDB8_8320);
  crc_byte = work;
endfunction

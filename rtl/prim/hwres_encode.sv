// Adds check bits above a data word: none, interleaved parity, or a Hsiao SECDED code.
//
// Parity makes the even bits of the whole code word XOR to 0, and the odd ones too.
module hwres_encode #(
  parameter int WIDTH = 16,
  parameter int PROTECTION = hwres_pkg::PROTECTION_CORRECT,
  localparam int CODE = hwres_pkg::code_width(WIDTH, PROTECTION)
) (
  input  logic [WIDTH-1:0] data_i,
  output logic [CODE-1:0]  code_o
);
  assign code_o[WIDTH-1:0] = data_i;
  for (genvar check = 0; check < CODE - WIDTH; check++) begin : g_check
    localparam logic [63:0] Alternate = {32{2'b01}} << ((WIDTH + check) % 2);
    localparam logic [WIDTH-1:0] Covered =
        WIDTH'(PROTECTION == hwres_pkg::PROTECTION_CORRECT ? hwres_pkg::hsiao_row(WIDTH, check) : Alternate);
    assign code_o[WIDTH+check] = ^(data_i & Covered);
  end
endmodule

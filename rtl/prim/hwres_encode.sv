// Adds check bits above a data word: none, even parity, or a Hsiao SECDED code.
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
    localparam logic [WIDTH-1:0] Covered =
        PROTECTION == hwres_pkg::PROTECTION_CORRECT ? WIDTH'(hwres_pkg::hsiao_row(WIDTH, check)) : {WIDTH{1'b1}};
    assign code_o[WIDTH+check] = ^(data_i & Covered);
  end
endmodule

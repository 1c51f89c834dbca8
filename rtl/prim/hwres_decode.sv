// Checks a code word of hwres_encode, and at `correct` corrects one wrong bit.
module hwres_decode #(
  parameter int WIDTH = 16,
  parameter int PROTECTION = hwres_pkg::PROTECTION_CORRECT,
  localparam int CODE = hwres_pkg::code_width(WIDTH, PROTECTION)
) (
  input  logic [CODE-1:0] code_i,
  output logic [CODE-1:0] code_o,
  output logic            err_o,           // code_i is not a code word
  output logic            err_corrected_o  // code_o is the code word that it should have been
);
  if (PROTECTION == hwres_pkg::PROTECTION_CORRECT) begin : g_secded
    localparam int Checks = CODE - WIDTH;
    logic [Checks-1:0] syndrome;
    for (genvar check = 0; check < Checks; check++) begin : g_check
      localparam logic [CODE-1:0] Row = CODE'(hwres_pkg::hsiao_row(WIDTH, check)) | (CODE'(1) << (WIDTH + check));
      // The bits whose column equals the syndrome in this check and all before it.
      logic [CODE-1:0] match;
      assign syndrome[check] = ^(code_i & Row);
      if (check == 0) begin : g_first
        assign match = syndrome[check] ? Row : ~Row;
      end else begin : g_next
        assign match = g_check[check-1].match & (syndrome[check] ? Row : ~Row);
      end
    end
    assign code_o = code_i ^ g_check[Checks-1].match;
    assign err_o = |syndrome;
    assign err_corrected_o = |g_check[Checks-1].match;
  end else begin : g_parity
    assign code_o = code_i;
    assign err_o = PROTECTION == hwres_pkg::PROTECTION_DETECT && |hwres_pkg::interleaved_parity(64'(code_i));
    assign err_corrected_o = 1'b0;
  end

`ifdef FORMAL_ECC
  // For all data, and every way in which code_i differs from its code word in up to two bits,
  // or in three adjacent ones.
  (* anyseq *) logic [WIDTH-1:0] f_data;
  logic [CODE-1:0] f_clean, f_error, f_rest, f_lowest;
  logic f_one, f_two, f_adjacent;
  hwres_encode #(.WIDTH(WIDTH), .PROTECTION(PROTECTION)) u_clean (.data_i(f_data), .code_o(f_clean));
  assign f_error = code_i ^ f_clean;
  assign f_rest = f_error & (f_error - 1'b1);  // without its lowest bit
  assign f_lowest = f_error ^ f_rest;
  assign f_adjacent = f_rest != '0 && (f_rest == f_lowest << 1 || f_rest == (f_lowest << 1 | f_lowest << 2));
  assign f_one = f_error != '0 && f_rest == '0;
  assign f_two = f_rest != '0 && (f_rest & (f_rest - 1'b1)) == '0;

  // The syndrome depends on the error alone. This is proved first, then assumed for the rest.
  if (PROTECTION == hwres_pkg::PROTECTION_CORRECT) begin : g_lemma
    logic [CODE-1:0] f_code;
    hwres_encode #(.WIDTH(WIDTH), .PROTECTION(PROTECTION)) u_error (.data_i(f_error[WIDTH-1:0]), .code_o(f_code));
    always_comb lemma: assert (g_secded.syndrome == (f_code[CODE-1:WIDTH] ^ f_error[CODE-1:WIDTH]));
  end

  always_comb begin
    assert (f_clean[WIDTH-1:0] == f_data);
    if (f_error == '0) assert (!err_o && !err_corrected_o && code_o == f_clean);
    if (f_one && PROTECTION == hwres_pkg::PROTECTION_DETECT) assert (err_o && !err_corrected_o);
    if (f_one && PROTECTION == hwres_pkg::PROTECTION_CORRECT) assert (err_o && err_corrected_o && code_o == f_clean);
    if (f_two && PROTECTION == hwres_pkg::PROTECTION_CORRECT) assert (err_o && !err_corrected_o && code_o == code_i);
    if (f_adjacent && PROTECTION != hwres_pkg::PROTECTION_NONE) assert (err_o);
    cover (f_one && f_data != '0);
    cover (f_two && f_data != '0);
  end
`endif
endmodule

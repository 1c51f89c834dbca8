// Checks a code word of hwres_encode, and at `correct` mends one wrong bit.
`include "hwres.svh"
module hwres_decode #(
  parameter int WIDTH = 16,
  parameter int PROTECTION = 2,
  localparam int CODE = `HWRES_CODE(WIDTH, PROTECTION)
) (
  input  logic [CODE-1:0] code_i,
  output logic [CODE-1:0] code_o,
  output logic            bad_o,    // code_i is no code word
  output logic            mended_o  // ...but code_o is
);
  `include "hwres_hsiao.svh"

  if (PROTECTION == 2) begin : g_secded
    localparam int Checks = CODE - WIDTH;
    logic [Checks-1:0] syndrome;
    for (genvar check = 0; check < Checks; check++) begin : g_check
      localparam logic [CODE-1:0] Row = CODE'(hsiao_row(WIDTH, check)) | (CODE'(1) << (WIDTH + check));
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
    assign bad_o = |syndrome;
    assign mended_o = |g_check[Checks-1].match;
  end else begin : g_parity
    assign code_o = code_i;
    assign bad_o = PROTECTION == 1 && ^code_i;
    assign mended_o = 1'b0;
  end

`ifdef FORMAL
  // For all data, and every way in which code_i differs from its code word in up to two bits.
  (* anyseq *) logic [WIDTH-1:0] f_data;
  logic [CODE-1:0] f_sound, f_error, f_rest;
  logic f_one, f_two;
  hwres_encode #(.WIDTH(WIDTH), .PROTECTION(PROTECTION)) u_sound (.data_i(f_data), .code_o(f_sound));
  assign f_error = code_i ^ f_sound;
  assign f_rest = f_error & (f_error - 1'b1);  // without its lowest bit
  assign f_one = f_error != '0 && f_rest == '0;
  assign f_two = f_rest != '0 && (f_rest & (f_rest - 1'b1)) == '0;

  // The syndrome depends on the error alone. This is proved first, then assumed for the rest.
  if (PROTECTION == 2) begin : g_lemma
    logic [CODE-1:0] f_code;
    hwres_encode #(.WIDTH(WIDTH), .PROTECTION(2)) u_error (.data_i(f_error[WIDTH-1:0]), .code_o(f_code));
    always_comb lemma: assert (g_secded.syndrome == (f_code[CODE-1:WIDTH] ^ f_error[CODE-1:WIDTH]));
  end

  always_comb begin
    assert (f_sound[WIDTH-1:0] == f_data);
    if (f_error == '0) assert (!bad_o && !mended_o && code_o == f_sound);
    if (f_one && PROTECTION == 1) assert (bad_o && !mended_o);
    if (f_one && PROTECTION == 2) assert (bad_o && mended_o && code_o == f_sound);
    if (f_two && PROTECTION == 2) assert (bad_o && !mended_o && code_o == code_i);
    cover (f_one && f_data != '0);
    cover (f_two && f_data != '0);
  end
`endif
endmodule

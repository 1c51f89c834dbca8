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
endmodule

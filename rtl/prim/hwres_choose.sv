// The chosen one of COUNT words, or else rest_i, in few levels of logic.
//
// The words come from block RAMs, which answer late in the cycle. Yosys does not know that of an ECP5's,
// so there each instance is mapped on its own: up to six words take two look-up tables in a row, and
// up to 18 take three, with rest_i at the last.
module hwres_choose #(
  parameter int WIDTH = 1,
  parameter int COUNT = 2
) (
  input  logic [COUNT-1:0]       chosen_i,  // at most one bit is set
  input  logic [COUNT*WIDTH-1:0] words_i,
  input  logic [WIDTH-1:0]       rest_i,    // 0 while a word is chosen
  output logic [WIDTH-1:0]       word_o
);
  if (COUNT <= 6) begin : g_few
    always_comb begin
      word_o = rest_i;
      for (int i = 0; i < COUNT; i++) word_o |= chosen_i[i] ? words_i[i*WIDTH+:WIDTH] : '0;
    end
  end else begin : g_many
    for (genvar i = 0; i < 3; i++) begin : g_third
      localparam int First = i * COUNT / 3;
      localparam int Count = (i + 1) * COUNT / 3 - First;
      logic [WIDTH-1:0] word;
      hwres_choose #(.WIDTH(WIDTH), .COUNT(Count)) u_choose (
        .chosen_i(chosen_i[First+:Count]), .words_i(words_i[First*WIDTH+:Count*WIDTH]), .rest_i('0), .word_o(word)
      );
    end
    assign word_o = g_third[0].word | g_third[1].word | g_third[2].word | rest_i;
  end
endmodule

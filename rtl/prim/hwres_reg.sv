// A register that detects an SEU (`detect`) or outvotes it by TMR (`correct`).
//
// q_o is the last d_i that came with load_i. err_o is high in the cycle in which a stored bit is
// wrong, and only then: copies and parity are made afresh in every cycle. So at `correct` an upset
// lasts one cycle and never shows. `keep` and HWRES_PRESERVE stop synthesis from merging the copies.
//
// At `detect`, any three adjacent bits may flip. An MBU that takes a bit and its check together can still
// pass, unless STRICT is set. That costs a few cells, and is for registers whose errors would be silent.
//
// Give an enable as load_i and a clear as rst_i, and not through d_i. Synthesis can then use a
// flip-flop's own enable and reset in spite of the parity bits.
`include "hwres.svh"
module hwres_reg #(
  parameter int WIDTH = 1,
  parameter logic [WIDTH-1:0] RESET = '0,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT,
  parameter int GUARD = hwres_pkg::GUARD_COPY,  // at `detect`
  parameter bit STRICT = 0
) (
  input  logic             clk_i,
  input  logic             rst_i,
  input  logic             load_i,
  input  logic [WIDTH-1:0] d_i,
  output logic [WIDTH-1:0] q_o,
  output logic             err_o
);
  localparam bit Guarded = PROTECTION == hwres_pkg::PROTECTION_DETECT && GUARD != hwres_pkg::GUARD_NONE;
  // The two parity bits of so narrow a word would be a copy of it.
  localparam bit Copied = Guarded && (GUARD == hwres_pkg::GUARD_COPY || WIDTH <= 2);

  `HWRES_PRESERVE logic [WIDTH-1:0] a_q;

  if (PROTECTION == hwres_pkg::PROTECTION_CORRECT) begin : g_voted
    `HWRES_PRESERVE logic [WIDTH-1:0] b_q;
    `HWRES_PRESERVE logic [WIDTH-1:0] c_q;
    (* keep *) always_ff @(posedge clk_i) a_q <= rst_i ? RESET : load_i ? d_i : q_o;
    (* keep *) always_ff @(posedge clk_i) b_q <= rst_i ? RESET : load_i ? d_i : q_o;
    (* keep *) always_ff @(posedge clk_i) c_q <= rst_i ? RESET : load_i ? d_i : q_o;
    hwres_voter #(.WIDTH(WIDTH)) u_voter (.a_i(a_q), .b_i(b_q), .c_i(c_q), .vote_o(q_o), .differ_o(err_o));
  end else if (Copied) begin : g_twin
    // A strict copy holds the differences of neighbouring bits, so each bit has two checks.
    localparam int Copy = STRICT ? WIDTH + 1 : WIDTH;
    function automatic logic [Copy-1:0] copy_of(input logic [WIDTH-1:0] word);
      copy_of = STRICT ? Copy'({word, 1'b0} ^ {1'b0, word}) : Copy'(word);
    endfunction

    `HWRES_PRESERVE logic [Copy-1:0] b_q;
    (* keep *) always_ff @(posedge clk_i) a_q <= rst_i ? RESET : load_i ? d_i : q_o;
    (* keep *) always_ff @(posedge clk_i) b_q <= rst_i ? copy_of(RESET) : load_i ? copy_of(d_i) : copy_of(q_o);
    assign q_o = a_q;
    assign err_o = b_q != copy_of(a_q);
  end else if (Guarded) begin : g_parity
    // The third bit of strict parity covers the whole word, so each bit has two checks.
    localparam int Checks = STRICT ? 3 : 2;
    function automatic logic [Checks-1:0] parity_of(input logic [WIDTH-1:0] word);
      logic [1:0] interleaved;
      interleaved = hwres_pkg::interleaved_parity(64'(word));
      parity_of = Checks'({^interleaved, interleaved});
    endfunction

    `HWRES_PRESERVE logic [Checks-1:0] parity_q;
    logic [Checks-1:0] parity;
    // In a word of three bits, one parity bit is a copy of the middle one.
    (* keep *) always_ff @(posedge clk_i) begin
      if (rst_i) a_q <= RESET;
      else if (load_i) a_q <= d_i;
    end
    (* keep *) always_ff @(posedge clk_i) parity_q <= rst_i ? parity_of(RESET) : load_i ? parity_of(d_i) : parity;
    assign parity = parity_of(a_q);
    assign q_o = a_q;
    assign err_o = parity_q != parity;
  end else begin : g_bare
    always_ff @(posedge clk_i) a_q <= rst_i ? RESET : load_i ? d_i : q_o;
    assign q_o = a_q;
    assign err_o = 1'b0;
  end

`ifdef FORMAL
  // Without a fault, this is a plain register and raises no error. The modules round it rely on that.
  logic f_started = 1'b0;
  logic [WIDTH-1:0] f_value;
  always_ff @(posedge clk_i) begin
    f_started <= f_started || rst_i;
    if (rst_i) f_value <= RESET;
    else if (load_i) f_value <= d_i;
  end
  always_comb begin
    if (f_started) begin
      holds_its_value: assert (q_o == f_value);
      no_false_alarm: assert (!err_o);
    end
  end
`endif
endmodule

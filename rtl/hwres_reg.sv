// A register that notices (detect) or outvotes (correct) an upset.
//
// q_o is the last d_i that came with load_i. bad_o is high in the cycle in which a stored bit is
// wrong, and only then: copies and parity are made afresh in every cycle. So at `correct` an upset
// lasts one cycle and never shows. `keep` stops synthesis from merging the copies.
module hwres_reg #(
  parameter int WIDTH = 1,
  parameter logic [WIDTH-1:0] RESET = '0,
  parameter int PROTECTION = 1,
  parameter int GUARD = 2  // at `detect`: 0 nothing, 1 a parity bit, 2 a second copy
) (
  input  logic             clk_i,
  input  logic             rst_i,
  input  logic             load_i,
  input  logic [WIDTH-1:0] d_i,
  output logic [WIDTH-1:0] q_o,
  output logic             bad_o
);
  logic [WIDTH-1:0] a_q;

  if (PROTECTION == 2) begin : g_voted
    logic [WIDTH-1:0] b_q, c_q;
    (* keep *) always_ff @(posedge clk_i) a_q <= rst_i ? RESET : load_i ? d_i : q_o;
    (* keep *) always_ff @(posedge clk_i) b_q <= rst_i ? RESET : load_i ? d_i : q_o;
    (* keep *) always_ff @(posedge clk_i) c_q <= rst_i ? RESET : load_i ? d_i : q_o;
    hwres_voter #(.WIDTH(WIDTH)) u_voter (.a_i(a_q), .b_i(b_q), .c_i(c_q), .vote_o(q_o), .differ_o(bad_o));
  end else if (PROTECTION == 1 && (GUARD == 2 || (GUARD == 1 && WIDTH == 1))) begin : g_twin
    logic [WIDTH-1:0] b_q;
    (* keep *) always_ff @(posedge clk_i) a_q <= rst_i ? RESET : load_i ? d_i : q_o;
    (* keep *) always_ff @(posedge clk_i) b_q <= rst_i ? RESET : load_i ? d_i : q_o;
    assign q_o = a_q;
    assign bad_o = a_q != b_q;
  end else if (PROTECTION == 1 && GUARD == 1) begin : g_parity
    logic parity_q, parity;
    always_ff @(posedge clk_i) begin
      if (rst_i) a_q <= RESET;
      else if (load_i) a_q <= d_i;
    end
    always_ff @(posedge clk_i) parity_q <= rst_i ? ^RESET : load_i ? ^d_i : parity;
    assign parity = ^a_q;
    assign q_o = a_q;
    assign bad_o = parity_q != parity;
  end else begin : g_bare
    always_ff @(posedge clk_i) a_q <= rst_i ? RESET : load_i ? d_i : q_o;
    assign q_o = a_q;
    assign bad_o = 1'b0;
  end
endmodule

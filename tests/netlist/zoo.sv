// One of everything that the Yosys front end must get right. No value here is ever undefined.
`include "zoo.svh"
package zoo_pkg;
  typedef enum logic [1:0] {IDLE, RUN, WAIT, STOP} state_t;
  typedef struct packed {logic [1:0] count; logic odd;} pair_t;
endpackage

module zoo_register (input logic clk, rst_n, load, input logic [3:0] d, output logic [4:1] q);
  always_ff @(posedge clk or negedge rst_n) begin
    if (!rst_n) q <= 4'h5;
    else if (load) q <= d;
  end
endmodule

module zoo import zoo_pkg::*; #(parameter int STEP = 1, parameter TABLE = "none.hex") (
  input  logic        clk,
  input  logic        rst_n,
  input  logic [3:0]  a,
  input  logic [69:0] wide,
  output logic [3:0]  voted,
  output logic [7:0]  product,
  output logic [15:0] stored,
  output logic [31:0] mixed
);
  logic [3:0] copies[3];
  for (genvar n = 0; n < 3; n++) begin : g_copy
    zoo_register u_register (.clk, .rst_n, .load(a[0]), .d(a), .q(copies[n]));
  end
  assign voted = copies[0] & copies[1] | copies[1] & copies[2] | copies[0] & copies[2];

  state_t state = WAIT;
  pair_t pair = 3'b101;
  logic [0:3] ascending;
  logic [69:0] long_word;
  logic [3:0] unread, temporary;
  logic \odd.name$ ;
  logic [3:0] rising_ram[0:7], falling_ram[7:0], rom[4];
  logic [1:0] plane[0:1][0:3];
  logic [1:0] chain[0:2];
  integer i;
  initial $readmemh(TABLE, rom);

  always @(posedge clk) begin
    temporary = a + 4'(STEP);
    unread <= a;
    ascending <= temporary;
    long_word <= wide ^ (long_word >> 1);
    \odd.name$ <= a[3] ^ `INVERT;
    product <= $signed(temporary) * $signed(ascending);
    pair <= '{count: pair.count + 2'd1, odd: !pair.odd};
    case (state)
      IDLE: state <= RUN;
      RUN: if (a[1]) state <= WAIT;
      default: state <= a[2] ? IDLE : STOP;
    endcase
    if (a[3]) rising_ram[a[2:0]] <= #1 temporary;
    if (wide[0]) rising_ram[wide[3:1]][1:0] <= wide[5:4];
    if (a[2]) falling_ram[wide[8:6]] <= a;
    plane[a[0]][wide[10:9]] <= a[3:2];
    if (a == 15) $display("a design may print");
  end

  always @(posedge clk or negedge rst_n) begin
    if (!rst_n) begin
      for (i = 0; i <= 2; i = i + 1) chain[i] <= `CHAIN_RESET;
    end else begin
      chain[0] <= a[1:0];
      chain[1] <= chain[0];
      chain[2] <= chain[1] + 2'd1;
    end
  end

  assign stored = {
    rising_ram[wide[13:11]], falling_ram[a[2:0]], rom[a[1:0]], plane[wide[14]][a[1:0]], chain[2]
  };
  assign mixed = {
    state, pair, \odd.name$ , long_word[69:67], long_word[1:0], ascending << a[1:0],
    4'($signed(ascending) >>> a[3:2]), ascending / (a | 4'd1), ascending - a,
    $signed(a) < $signed(ascending), a >= ascending, ^ascending, &a, a != ascending
  };
endmodule

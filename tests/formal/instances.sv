// The parameters at which proofs.sby proves each module. Every input is free.

// Parity, the widest word of the codes with 5 and 6 check bits, and the widest word that the design stores.
module secded (input logic [17:0] a, input logic [15:0] b, input logic [31:0] c, input logic [36:0] d);
  hwres_decode #(.WIDTH(16), .PROTECTION(1)) u_parity (.code_i(a));
  hwres_decode #(.WIDTH(11), .PROTECTION(2)) u_five (.code_i(b));
  hwres_decode #(.WIDTH(26), .PROTECTION(2)) u_six (.code_i(c));
  hwres_decode #(.WIDTH(30), .PROTECTION(2)) u_seven (.code_i(d));
endmodule

module voter (input logic [39:0] a, b, c);
  hwres_voter #(.WIDTH(40)) u_voter (.a_i(a), .b_i(b), .c_i(c));
endmodule

module saturate (input logic [20:0] value);
  for (genvar bits = 12; bits <= 18; bits += 2) begin : g_bits
    for (genvar extra = 1; extra <= 3; extra++) begin : g_extra
      hwres_saturate #(.WIDE(bits + extra), .BITS(bits)) u_saturate (.value_i(value[bits+extra-1:0]));
    end
  end
endmodule

// The queue behind the UART, bare and guarded.
module queue (input logic clk_i, rst_i, push_i, ready_i, input logic [7:0] data_i);
  for (genvar level = 0; level <= 1; level++) begin : g_queue
    hwres_queue #(.DEPTH(4), .PROTECTION(level)) u_queue (.clk_i, .rst_i, .push_i, .ready_i, .data_i);
  end
endmodule

// Bare, with parity, duplicated and voted, and each of those strict.
module register (input logic clk_i, rst_i, load_i, input logic [4:0] d_i);
  for (genvar i = 0; i < 8; i++) begin : g_register
    hwres_reg #(.WIDTH(5), .RESET(5'd11), .PROTECTION(i < 6 ? 1 : 2), .GUARD(i % 3), .STRICT(i % 2)) u_reg (
      .clk_i, .rst_i, .load_i, .d_i
    );
  end
endmodule

// With parity and with ECC.
module ram (
  input logic clk_i, rst_i, write_i, read_i, check_i, scrub_i,
  input logic [1:0] write_address_i, read_address_i,
  input logic [8:0] code
);
  for (genvar level = 1; level <= 2; level++) begin : g_ram
    hwres_ram #(.WIDTH(4), .DEPTH(4), .PROTECTION(level)) u_ram (
      .clk_i, .rst_i, .write_i, .read_i, .check_i, .scrub_i, .write_address_i, .read_address_i,
      .write_code_i(code[hwres_pkg::code_width(4, level)-1:0])
    );
  end
endmodule

// The fault injector: corrupts words on their way into the state banks, by a table with an entry
// for each cell. It does nothing unless its 16-bit key register holds the key.
//
// cell_i leads the write by one cycle. A neuron fault acts before the check bits are made
// (result_i to result_o), a stuck bit after (code_i to code_o).
module hwres_injector #(
  parameter int BITS = 16,
  parameter int CELL = 8,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT,
  localparam int STATE = hwres_pkg::code_width(BITS, PROTECTION),
  localparam int ENTRY = hwres_pkg::code_width(STATE + 3, PROTECTION),
  localparam int DATA = ENTRY < 16 ? 16 : ENTRY
) (
  input  logic             clk_i,
  input  logic             rst_i,
  input  logic             register_write_i,
  input  logic             table_write_i,
  input  logic [CELL-1:0]  row_i,
  input  logic [DATA-1:0]  data_i,
  input  logic             busy_i,
  input  logic             step_done_i,
  input  logic             lookup_i,
  input  logic [CELL-1:0]  cell_i,
  input  logic [BITS-1:0]  result_i,
  output logic [BITS-1:0]  result_o,
  input  logic [STATE-1:0] code_i,
  output logic [STATE-1:0] code_o,
  output logic             armed_o,
  output logic             scrub_o,
  output logic             err_o,
  output logic             table_err_o,
  output logic             table_err_uncorrectable_o,
  output logic [CELL-1:0]  table_err_address_o
);
  function automatic logic [15:0] xorshift16(input logic [15:0] seed);
    logic [15:0] work;
    work = seed ^ (seed << 7);
    work = work ^ (work >> 9);
    xorshift16 = work ^ (work << 8);
  endfunction

  logic [3:0] write;
  assign write = 4'(register_write_i) << row_i[1:0];

  struct packed {
    logic key, no_scrub, noise, found;
  } err;

  logic [15:0] key;
  hwres_reg #(.WIDTH(16), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_key (
    .clk_i, .rst_i, .load_i(write[hwres_pkg::INJECTOR_KEY]), .d_i(data_i[15:0]), .q_o(key), .err_o(err.key)
  );

  logic no_scrub;
  hwres_reg #(.PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_no_scrub (
    .clk_i, .rst_i, .load_i(write[hwres_pkg::INJECTOR_NO_SCRUB]), .d_i(data_i[0]), .q_o(no_scrub), .err_o(err.no_scrub)
  );

  logic [15:0] noise;
  hwres_reg #(.WIDTH(16), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_noise (
    .clk_i, .rst_i, .load_i(write[hwres_pkg::INJECTOR_NOISE] || armed_o && step_done_i),
    .d_i(busy_i ? xorshift16(noise) : data_i[15:0]), .q_o(noise), .err_o(err.noise)
  );

  logic found, found_d;  // the table is showing the entry of the cell being written
  hwres_reg #(.PROTECTION(PROTECTION)) u_found (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(found_d), .q_o(found), .err_o(err.found)
  );

  assign armed_o = key == hwres_pkg::LINK_KEY;
  assign scrub_o = !(armed_o && no_scrub);
  assign found_d = armed_o && lookup_i;

  logic [2:0] stored_mode, mode;
  logic [STATE-1:0] mask;
  logic [ENTRY-1:0] raw;
  hwres_ram #(.WIDTH(STATE + 3), .DEPTH(1 << CELL), .PROTECTION(PROTECTION)) u_table (
    .clk_i, .rst_i, .check_i(1'b1), .scrub_i(1'b1),
    .write_i(table_write_i), .write_address_i(row_i), .write_code_i(data_i[ENTRY-1:0]),
    .read_i(found_d), .read_address_i(cell_i), .raw_o(raw), .data_o({stored_mode, mask}),
    .err_o(table_err_o), .err_uncorrectable_o(table_err_uncorrectable_o), .err_address_o(table_err_address_o)
  );

  assign mode = found ? stored_mode : hwres_pkg::MODE_OFF;
  assign result_o = mode == hwres_pkg::MODE_FORCE ? mask[BITS-1:0]
                  : mode == hwres_pkg::MODE_BYZANTINE ? mask[BITS-1:0] ^ BITS'({noise, noise}) : result_i;
  assign code_o = mode == hwres_pkg::MODE_STUCK0 ? code_i & ~mask
                : mode == hwres_pkg::MODE_STUCK1 ? code_i | mask
                : mode == hwres_pkg::MODE_INTERMITTENT && noise[1:0] == 0 ? code_i ^ mask : code_i;

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(|err), .err_o);

  logic unused;
  assign unused = ^{raw, write};
endmodule

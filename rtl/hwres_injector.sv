// The fault injector: spoils words on their way into the state banks, by a table with an entry
// for each cell. It does nothing unless its 16-bit key register holds the key.
//
// cell_i leads the write by one cycle. A neuron fault acts before the check bits are made
// (result_i to result_o), a stuck bit after (code_i to code_o).
`include "hwres.svh"
module hwres_injector #(
  parameter int BITS = 16,
  parameter int CELL = 8,
  parameter int PROTECTION = 1,
  localparam int STATE = `HWRES_CODE(BITS, PROTECTION),
  localparam int ENTRY = `HWRES_CODE(STATE + 3, PROTECTION)
) (
  input  logic             clk_i,
  input  logic             rst_i,
  input  logic             register_write_i,
  input  logic             table_write_i,
  input  logic [CELL-1:0]  row_i,
  input  logic [ENTRY-1:0] data_i,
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
  output logic             bad_o,
  output logic             table_bad_o,
  output logic             table_lost_o,
  output logic [CELL-1:0]  table_bad_address_o
);
  localparam int Wide = ENTRY < 16 ? 16 : ENTRY;

  // A 16-bit xorshift generator.
  function automatic logic [15:0] stirred(input logic [15:0] seed);
    logic [15:0] work;
    work = seed ^ (seed << 7);
    work = work ^ (work >> 9);
    stirred = work ^ (work << 8);
  endfunction

  logic [Wide-1:0] data;
  logic [3:0] write;
  assign data = Wide'(data_i);
  assign write = 4'(register_write_i) << row_i[1:0];

  `HWRES_HELD(key, 16, write[`HWRES_INJECTOR_KEY], data[15:0])
  `HWRES_HELD(no_scrub, 1, write[`HWRES_INJECTOR_NO_SCRUB], data[0])
  `HWRES_HELD(noise, 16, write[`HWRES_INJECTOR_NOISE] || armed_o && step_done_i, busy_i ? stirred(noise) : data[15:0])
  `HWRES_CONTROL(found, 1)  // the table is showing the entry of the cell being written
  assign armed_o = key == 16'(`HWRES_LINK_KEY);
  assign scrub_o = !(armed_o && no_scrub);
  assign found_d = armed_o && lookup_i;

  logic [2:0] stored_mode, mode;
  logic [STATE-1:0] mask;
  logic [ENTRY-1:0] raw;
  hwres_ram #(.WIDTH(STATE + 3), .DEPTH(1 << CELL), .PROTECTION(PROTECTION)) u_table (
    .clk_i, .rst_i, .check_i(1'b1), .scrub_i(1'b1),
    .write_i(table_write_i), .write_address_i(row_i), .write_code_i(data_i),
    .read_i(found_d), .read_address_i(cell_i), .raw_o(raw), .data_o({stored_mode, mask}),
    .bad_o(table_bad_o), .lost_o(table_lost_o), .bad_address_o(table_bad_address_o)
  );

  assign mode = found ? stored_mode : 3'(`HWRES_MODE_OFF);
  assign result_o = mode == 3'(`HWRES_MODE_FORCE) ? mask[BITS-1:0]
                  : mode == 3'(`HWRES_MODE_BYZANTINE) ? mask[BITS-1:0] ^ BITS'({noise, noise}) : result_i;
  assign code_o = mode == 3'(`HWRES_MODE_STUCK0) ? code_i & ~mask
                : mode == 3'(`HWRES_MODE_STUCK1) ? code_i | mask
                : mode == 3'(`HWRES_MODE_INTERMITTENT) && noise[1:0] == 0 ? code_i ^ mask : code_i;

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (
    .clk_i, .rst_i, .bad_i(key_bad || noise_bad || no_scrub_bad || found_bad), .bad_o
  );

  logic unused;
  assign unused = ^{raw, data, write};
endmodule

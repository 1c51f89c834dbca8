// The model's configuration registers, and whether the model is committed.
module hwres_config #(
  parameter int BITS = 16,
  parameter int LANES = 4,
  parameter int INDEX = 6,
  parameter int ADDRESS = 9,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT,
  localparam int CELL = INDEX + $clog2(LANES)
) (
  input  logic               clk_i,
  input  logic               rst_i,
  input  logic               write_i,
  input  logic [2:0]         row_i,
  input  logic [16:0]        data_i,
  output logic [16:0]        data_o,
  input  logic               commit_i,
  input  logic               uncommit_i,
  output logic               committed_o,
  output logic [ADDRESS-1:0] start_o,
  output logic [BITS-2:0]    leak_o,
  output logic [LANES-1:0]   lane_mask_o,
  output logic [INDEX-1:0]   input_index_o,
  output logic [INDEX-1:0]   input_last_o,
  output logic [CELL-1:0]    output_cell_o,
  output logic [INDEX-1:0]   output_last_o,
  output logic               err_o
);
  logic [7:0] write;
  assign write = 8'(write_i) << row_i;

  struct packed {
    logic committed, start, leak, lane_mask, input_index, input_last, output_cell, output_last;
  } err;

  logic committed, committed_d;
  hwres_reg #(.PROTECTION(PROTECTION), .STRICT(1)) u_committed (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(committed_d), .q_o(committed), .err_o(err.committed)
  );

  logic [ADDRESS-1:0] start;
  hwres_reg #(.WIDTH(ADDRESS), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY), .STRICT(1)) u_start (
    .clk_i, .rst_i, .load_i(write[hwres_pkg::CONFIG_START]), .d_i(data_i[ADDRESS-1:0]), .q_o(start), .err_o(err.start)
  );

  logic [BITS-2:0] leak;
  hwres_reg #(.WIDTH(BITS - 1), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY), .STRICT(1)) u_leak (
    .clk_i, .rst_i, .load_i(write[hwres_pkg::CONFIG_LEAK]), .d_i(data_i[BITS-2:0]), .q_o(leak), .err_o(err.leak)
  );

  logic [LANES-1:0] lane_mask;
  hwres_reg #(.WIDTH(LANES), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY), .STRICT(1)) u_lane_mask (
    .clk_i, .rst_i, .load_i(write[hwres_pkg::CONFIG_LANE_MASK]), .d_i(data_i[LANES-1:0]), .q_o(lane_mask),
    .err_o(err.lane_mask)
  );

  logic [INDEX-1:0] input_index;
  hwres_reg #(.WIDTH(INDEX), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY), .STRICT(1)) u_input_index (
    .clk_i, .rst_i, .load_i(write[hwres_pkg::CONFIG_INPUT_INDEX]), .d_i(data_i[INDEX-1:0]), .q_o(input_index),
    .err_o(err.input_index)
  );

  logic [INDEX-1:0] input_last;
  hwres_reg #(.WIDTH(INDEX), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY), .STRICT(1)) u_input_last (
    .clk_i, .rst_i, .load_i(write[hwres_pkg::CONFIG_INPUT_LAST]), .d_i(data_i[INDEX-1:0]), .q_o(input_last),
    .err_o(err.input_last)
  );

  logic [CELL-1:0] output_cell;
  hwres_reg #(.WIDTH(CELL), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY), .STRICT(1)) u_output_cell (
    .clk_i, .rst_i, .load_i(write[hwres_pkg::CONFIG_OUTPUT_CELL]), .d_i(data_i[CELL-1:0]), .q_o(output_cell),
    .err_o(err.output_cell)
  );

  logic [INDEX-1:0] output_last;
  hwres_reg #(.WIDTH(INDEX), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY), .STRICT(1)) u_output_last (
    .clk_i, .rst_i, .load_i(write[hwres_pkg::CONFIG_OUTPUT_LAST]), .d_i(data_i[INDEX-1:0]), .q_o(output_last),
    .err_o(err.output_last)
  );

  assign committed_d = !uncommit_i && (committed || commit_i);

  always_comb begin
    case (row_i)
      hwres_pkg::CONFIG_START: data_o = 17'(start);
      hwres_pkg::CONFIG_LEAK: data_o = 17'(leak);
      hwres_pkg::CONFIG_LANE_MASK: data_o = 17'(lane_mask);
      hwres_pkg::CONFIG_INPUT_INDEX: data_o = 17'(input_index);
      hwres_pkg::CONFIG_INPUT_LAST: data_o = 17'(input_last);
      hwres_pkg::CONFIG_OUTPUT_CELL: data_o = 17'(output_cell);
      hwres_pkg::CONFIG_OUTPUT_LAST: data_o = 17'(output_last);
      default: data_o = '0;
    endcase
  end

  assign committed_o = committed;
  assign start_o = start;
  assign leak_o = leak;
  assign lane_mask_o = lane_mask;
  assign input_index_o = input_index;
  assign input_last_o = input_last;
  assign output_cell_o = output_cell;
  assign output_last_o = output_last;

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(|err), .err_o);

  logic unused;
  assign unused = ^{data_i, write};
endmodule

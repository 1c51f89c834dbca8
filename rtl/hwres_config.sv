// The model's configuration registers, and whether the model is committed.
`include "hwres.svh"
module hwres_config #(
  parameter int BITS = 16,
  parameter int LANES = 4,
  parameter int INDEX = 6,
  parameter int ADDRESS = 9,
  parameter int PROTECTION = 1,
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
  output logic               bad_o
);
  logic [7:0] write;
  assign write = 8'(write_i) << row_i;

  `HWRES_CONTROL(committed, 1)
  `HWRES_HELD(start, ADDRESS, write[`HWRES_CONFIG_START], data_i[ADDRESS-1:0])
  `HWRES_HELD(leak, BITS - 1, write[`HWRES_CONFIG_LEAK], data_i[BITS-2:0])
  `HWRES_HELD(lane_mask, LANES, write[`HWRES_CONFIG_LANE_MASK], data_i[LANES-1:0])
  `HWRES_HELD(input_index, INDEX, write[`HWRES_CONFIG_INPUT_INDEX], data_i[INDEX-1:0])
  `HWRES_HELD(input_last, INDEX, write[`HWRES_CONFIG_INPUT_LAST], data_i[INDEX-1:0])
  `HWRES_HELD(output_cell, CELL, write[`HWRES_CONFIG_OUTPUT_CELL], data_i[CELL-1:0])
  `HWRES_HELD(output_last, INDEX, write[`HWRES_CONFIG_OUTPUT_LAST], data_i[INDEX-1:0])
  assign committed_d = !uncommit_i && (committed || commit_i);

  always_comb begin
    case (row_i)
      `HWRES_CONFIG_START: data_o = 17'(start);
      `HWRES_CONFIG_LEAK: data_o = 17'(leak);
      `HWRES_CONFIG_LANE_MASK: data_o = 17'(lane_mask);
      `HWRES_CONFIG_INPUT_INDEX: data_o = 17'(input_index);
      `HWRES_CONFIG_INPUT_LAST: data_o = 17'(input_last);
      `HWRES_CONFIG_OUTPUT_CELL: data_o = 17'(output_cell);
      `HWRES_CONFIG_OUTPUT_LAST: data_o = 17'(output_last);
      default: data_o = '0;
    endcase
  end

  assign {committed_o, start_o, leak_o, lane_mask_o} = {committed, start, leak, lane_mask};
  assign {input_index_o, input_last_o} = {input_index, input_last};
  assign {output_cell_o, output_last_o} = {output_cell, output_last};

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (
    .clk_i, .rst_i, .bad_o,
    .bad_i(|{committed_bad, start_bad, leak_bad, lane_mask_bad, input_index_bad, input_last_bad, output_cell_bad,
             output_last_bad})
  );

  logic unused;
  assign unused = ^{data_i, write};
endmodule

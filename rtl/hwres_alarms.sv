// Collects errors into alarms that stay up until cleared, with where they happened, and serves
// the INFO column. An error in the cycle of a clear is kept.
`include "hwres.svh"
module hwres_alarms #(
  parameter int BITS = 16,
  parameter int LANES = 4,
  parameter int DEPTH = 64,
  parameter int WORDS = 512,
  parameter int BUFFER = 512,
  parameter int PROTECTION = 1,
  parameter int INJECTOR = 1,
  parameter logic [31:0] BUILD = 0,
  parameter int ROW = 9
) (
  input  logic             clk_i,
  input  logic             rst_i,
  input  logic             clear_i,
  input  logic             watchdog_i,
  input  logic             lost_i,  // an error that was not, or could not be, corrected
  input  logic             control_i,
  input  logic             shared_i,
  input  logic [LANES-1:0] lanes_i,
  input  logic             memory_i,
  input  logic [5:0]       column_i,
  input  logic [ROW-1:0]   row_i,
  input  logic             committed_i,
  input  logic [3:0]       info_row_i,
  output logic [15:0]      info_o,
  output logic [7:0]       alarms_o
);
  `HWRES_REGISTER(raised, 7, 1 << `HWRES_ALARM_RESET, 2)

  logic [LANES-1:0] which_lanes;
  logic [5:0] which_column;
  logic [ROW-1:0] which_row;
  logic where_bad, own_bad, control, memory, lost;
  logic [6:0] rising;
  hwres_flag #(.PROTECTION(PROTECTION)) u_memory (.clk_i, .rst_i, .bad_i(memory_i), .bad_o(memory));
  hwres_flag #(.PROTECTION(PROTECTION)) u_lost (.clk_i, .rst_i, .bad_i(lost_i), .bad_o(lost));
  assign control = control_i || own_bad;
  always_comb begin
    rising = '0;
    rising[`HWRES_ALARM_UNCORRECTED] = lost || watchdog_i || (PROTECTION == 1 && control);
    rising[`HWRES_ALARM_MEMORY] = memory;
    rising[`HWRES_ALARM_LANE] = |lanes_i;
    rising[`HWRES_ALARM_SHARED] = shared_i;
    rising[`HWRES_ALARM_CONTROL] = control;
    rising[`HWRES_ALARM_WATCHDOG] = watchdog_i;
    rising[`HWRES_ALARM_RESET] = watchdog_i;
  end
  assign raised_d = (clear_i ? '0 : raised) | rising;
  assign alarms_o = {1'b0, raised};

  if (PROTECTION > 0) begin : g_where
    // This matters only while `memory` is high, so an upset in it alone does no harm.
    logic [ROW+5:0] reported_q;
    always_ff @(posedge clk_i) reported_q <= {column_i, row_i};

    `HWRES_DATA(lanes, LANES)
    `HWRES_HELD(place, 6 + ROW, memory && (clear_i || !raised[`HWRES_ALARM_MEMORY]), reported_q)
    assign lanes_d = (clear_i ? '0 : lanes) | lanes_i;
    assign {which_lanes, which_column, which_row} = {lanes, place};
    assign where_bad = lanes_bad || place_bad;
  end else begin : g_nowhere
    logic unused;
    assign unused = ^{column_i, row_i};
    assign {which_lanes, which_column, which_row, where_bad} = '0;
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .bad_i(raised_bad || where_bad), .bad_o(own_bad));

  logic [15:0] build_high, build_low;
  assign {build_high, build_low} = BUILD;
  always_comb begin
    case (info_row_i)
      `HWRES_INFO_MAGIC: info_o = 16'(`HWRES_LINK_MAGIC);
      `HWRES_INFO_VERSION: info_o = 16'(`HWRES_LINK_VERSION);
      `HWRES_INFO_BUILD_HIGH: info_o = build_high;
      `HWRES_INFO_BUILD_LOW: info_o = build_low;
      `HWRES_INFO_BITS: info_o = 16'(BITS);
      `HWRES_INFO_LANES: info_o = 16'(LANES);
      `HWRES_INFO_DEPTH: info_o = 16'(DEPTH);
      `HWRES_INFO_WORDS: info_o = 16'(WORDS);
      `HWRES_INFO_BUFFER: info_o = 16'(BUFFER);
      `HWRES_INFO_PROTECTION: info_o = 16'(PROTECTION);
      `HWRES_INFO_INJECTOR: info_o = 16'(INJECTOR);
      `HWRES_INFO_COMMITTED: info_o = 16'(committed_i);
      `HWRES_INFO_ALARMS: info_o = 16'(raised);
      `HWRES_INFO_ALARM_LANES: info_o = 16'(which_lanes);
      `HWRES_INFO_ALARM_COLUMN: info_o = 16'(which_column);
      default: info_o = 16'(which_row);
    endcase
  end
endmodule

// Collects errors into alarms that stay up until cleared, with where they happened, and serves
// the INFO column. An error in the cycle of a clear is kept.
module hwres_alarms #(
  parameter int BITS = 16,
  parameter int LANES = 4,
  parameter int DEPTH = 64,
  parameter int WORDS = 512,
  parameter int BUFFER = 512,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT,
  parameter int INJECTOR = 1,
  parameter logic [31:0] BUILD = 0,
  parameter int ROW = 9
) (
  input  logic             clk_i,
  input  logic             rst_i,
  input  logic             clear_i,
  input  logic             watchdog_i,
  input  logic             uncorrectable_i,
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
  struct packed {
    logic raised, lanes, place;
  } err;

  localparam logic [6:0] AfterReset = 7'd1 << hwres_pkg::ALARM_RESET;
  hwres_pkg::alarms_t raised, raised_d, rising;
  hwres_reg #(.WIDTH(7), .RESET(AfterReset), .PROTECTION(PROTECTION)) u_raised (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(raised_d), .q_o(raised), .err_o(err.raised)
  );

  logic own_err, control, memory, uncorrectable;
  hwres_flag #(.PROTECTION(PROTECTION)) u_memory (.clk_i, .rst_i, .err_i(memory_i), .err_o(memory));
  hwres_flag #(.PROTECTION(PROTECTION)) u_lost (.clk_i, .rst_i, .err_i(uncorrectable_i), .err_o(uncorrectable));
  assign control = control_i || own_err;
  assign rising.uncorrected = uncorrectable || watchdog_i || (PROTECTION == hwres_pkg::PROTECTION_DETECT && control);
  assign rising.memory = memory;
  assign rising.lane = |lanes_i;
  assign rising.shared = shared_i;
  assign rising.control = control;
  assign rising.watchdog = watchdog_i;
  assign rising.reset = watchdog_i;
  assign raised_d = (clear_i ? '0 : raised) | rising;
  assign alarms_o = {1'b0, raised};

  logic [LANES-1:0] which_lanes;
  logic [5:0] which_column;
  logic [ROW-1:0] which_row;
  if (PROTECTION != hwres_pkg::PROTECTION_NONE) begin : g_where
    // This matters only while `memory` is high, so an upset in it alone does no harm.
    logic [ROW+5:0] reported_q;
    always_ff @(posedge clk_i) reported_q <= {column_i, row_i};

    logic [LANES-1:0] lanes, lanes_d;
    hwres_reg #(.WIDTH(LANES), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_lanes (
      .clk_i, .rst_i, .load_i(1'b1), .d_i(lanes_d), .q_o(lanes), .err_o(err.lanes)
    );

    logic [6+ROW-1:0] place;
    hwres_reg #(.WIDTH(6 + ROW), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_place (
      .clk_i, .rst_i, .load_i(memory && (clear_i || !raised.memory)), .d_i(reported_q), .q_o(place), .err_o(err.place)
    );
    assign lanes_d = (clear_i ? '0 : lanes) | lanes_i;
    assign which_lanes = lanes;
    assign {which_column, which_row} = place;
  end else begin : g_nowhere
    logic unused;
    assign unused = ^{column_i, row_i};
    assign which_lanes = '0;
    assign which_column = '0;
    assign which_row = '0;
    assign err.lanes = 1'b0;
    assign err.place = 1'b0;
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(|err), .err_o(own_err));

  logic [15:0] build_high, build_low;
  assign {build_high, build_low} = BUILD;
  always_comb begin
    case (info_row_i)
      hwres_pkg::INFO_MAGIC: info_o = hwres_pkg::LINK_MAGIC;
      hwres_pkg::INFO_VERSION: info_o = 16'(hwres_pkg::LINK_VERSION);
      hwres_pkg::INFO_BUILD_HIGH: info_o = build_high;
      hwres_pkg::INFO_BUILD_LOW: info_o = build_low;
      hwres_pkg::INFO_BITS: info_o = 16'(BITS);
      hwres_pkg::INFO_LANES: info_o = 16'(LANES);
      hwres_pkg::INFO_DEPTH: info_o = 16'(DEPTH);
      hwres_pkg::INFO_WORDS: info_o = 16'(WORDS);
      hwres_pkg::INFO_BUFFER: info_o = 16'(BUFFER);
      hwres_pkg::INFO_PROTECTION: info_o = 16'(PROTECTION);
      hwres_pkg::INFO_INJECTOR: info_o = 16'(INJECTOR);
      hwres_pkg::INFO_COMMITTED: info_o = 16'(committed_i);
      hwres_pkg::INFO_ALARMS: info_o = 16'(raised);
      hwres_pkg::INFO_ALARM_LANES: info_o = 16'(which_lanes);
      hwres_pkg::INFO_ALARM_COLUMN: info_o = 16'(which_column);
      default: info_o = 16'(which_row);
    endcase
  end
endmodule

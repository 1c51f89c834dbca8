// The design that goes on a board: a node behind a UART. A break on rx_i resets the node.
//
// divisor_i is the clock cycles in a bit, at least 4. A board ties it to a constant; it is a
// port so that a simulation can run the very same flip-flops over a faster line.
module hwres_top #(
  parameter int BITS = 16,
  parameter int LANES = 4,
  parameter int DEPTH = 64,
  parameter int WORDS = 512,
  parameter int BUFFER = 512,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT,
  parameter int INJECTOR = 1,
  parameter logic [31:0] BUILD = 0,
  parameter int DIVISOR_BITS = 8
) (
  input  logic                    clk_i,
  input  logic                    rst_i,
  input  logic [DIVISOR_BITS-1:0] divisor_i,
  input  logic                    rx_i,
  output logic                    tx_o,
  output logic                    idle_o,
  output logic                    busy_o,
  output logic [7:0]              alarms_o
);
  struct packed {
    logic rx, node_reset, fifo, tx;
  } err;

  logic received, line_break, rx_idle;
  logic [7:0] received_data;
  hwres_uart_rx #(.DIVISOR_BITS(DIVISOR_BITS), .PROTECTION(PROTECTION)) u_rx (
    .clk_i, .rst_i, .divisor_i, .rx_i, .valid_o(received), .data_o(received_data), .break_o(line_break),
    .idle_o(rx_idle), .err_o(err.rx)
  );

  logic node_reset, node_reset_d;
  hwres_reg #(.RESET(1'b1), .PROTECTION(PROTECTION)) u_node_reset (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(node_reset_d), .q_o(node_reset), .err_o(err.node_reset)
  );
  assign node_reset_d = line_break;

  // A byte that finds the queue full is lost, and the CRC rejects its frame.
  logic rx_valid, rx_ready, unused_room;
  logic [7:0] rx_data;
  hwres_fifo #(.WIDTH(8), .DEPTH(2), .PROTECTION(PROTECTION)) u_fifo (
    .clk_i, .rst_i, .in_valid_i(received), .in_ready_o(unused_room), .in_data_i(received_data),
    .out_valid_o(rx_valid), .out_ready_i(rx_ready), .out_data_o(rx_data), .err_o(err.fifo)
  );

  logic tx_valid, tx_ready, link_err, node_idle;
  logic [7:0] tx_data;
  hwres_node #(
    .BITS(BITS), .LANES(LANES), .DEPTH(DEPTH), .WORDS(WORDS), .BUFFER(BUFFER), .PROTECTION(PROTECTION),
    .INJECTOR(INJECTOR), .BUILD(BUILD)
  ) u_node (
    .clk_i, .rst_i(node_reset), .rx_valid_i(rx_valid), .rx_ready_o(rx_ready), .rx_data_i(rx_data),
    .tx_valid_o(tx_valid), .tx_ready_i(tx_ready), .tx_data_o(tx_data), .link_bad_i(link_err),
    .idle_o(node_idle), .busy_o, .alarms_o
  );

  hwres_uart_tx #(.DIVISOR_BITS(DIVISOR_BITS), .PROTECTION(PROTECTION)) u_tx (
    .clk_i, .rst_i, .divisor_i, .valid_i(tx_valid), .ready_o(tx_ready), .data_i(tx_data), .tx_o, .err_o(err.tx)
  );

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(|err), .err_o(link_err));
  assign idle_o = node_idle && rx_idle && !rx_valid && tx_ready;
endmodule

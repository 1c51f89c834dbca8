// The datapath and its memories: program, lanes, adder tree, activation, and the write port of
// the state banks. It takes one program word a cycle; hwres_sequencer says when.
//
// Counting from the cycle in which a program word is issued: its terms arrive in cycle 1, their
// states in 2, the products in 4, the row's sum in Summed, and the result is written in LATENCY.
`include "hwres.svh"
module hwres_engine #(
  parameter int BITS = 16,
  parameter int LANES = 4,
  parameter int DEPTH = 64,
  parameter int WORDS = 512,
  parameter int PROTECTION = 1,
  parameter int INJECTOR = 1,
  parameter int LATENCY = 15,
  parameter int ROW = 9,
  localparam int BANK = $clog2(LANES),
  localparam int INDEX = $clog2(DEPTH),
  localparam int CELL = INDEX + BANK,
  localparam int ADDRESS = $clog2(WORDS),
  localparam int BUS = `HWRES_BUS(PROTECTION)
) (
  input  logic               clk_i,
  input  logic               rst_i,
  input  logic               injector_rst_i,
  // From the sequencer and the configuration
  input  logic               run_i,
  input  logic               fetch_i,
  input  logic [ADDRESS-1:0] next_pc_i,
  input  logic               issue_i,
  input  logic [ADDRESS-1:0] pc_i,
  output logic               last_o,
  output logic [1:0]         skip_o,
  input  logic               current_i,
  input  logic               readout_i,
  input  logic               done_i,
  input  logic [LANES-1:0]   lane_mask_i,
  input  logic [BITS-2:0]    leak_i,
  // Inputs go to every bank; an output comes from one cell, on bus_data_o a cycle after offer_i
  input  logic               take_i,
  input  logic [INDEX:0]     take_address_i,
  input  logic [BITS-1:0]    take_data_i,
  input  logic               offer_i,
  input  logic [CELL-1:0]    offer_cell_i,
  // The register bus, used only between steps; bus_data_o comes a cycle after the address
  input  logic               bus_read_i,
  input  logic               bus_write_i,
  input  logic [7:0]         bus_column_i,
  input  logic [15:0]        bus_row_i,
  input  logic [BUS-1:0]     bus_data_i,
  input  logic [BUS-1:0]     bus_other_i,  // what a column outside the engine reads, else 0
  output logic [BUS-1:0]     bus_data_o,
  output logic               armed_o,
  // Errors
  output logic [LANES-1:0]   lanes_bad_o,
  output logic               shared_bad_o,
  output logic               control_bad_o,
  output logic               memory_bad_o,
  output logic               memory_lost_o,
  output logic [5:0]         memory_column_o,
  output logic [ROW-1:0]     memory_row_o
);
  localparam int Sum = 2 * BITS + CELL;  // exact for a row that reads every cell
  localparam int Summed = LATENCY - 8;
  localparam int Tag = 3 + CELL;
  localparam int Program = `HWRES_CODE(Tag + 3, PROTECTION);
  localparam int Tanh = `HWRES_CODE(2 * BITS - 6, PROTECTION);
  localparam int Term = `HWRES_CODE(BITS + INDEX, PROTECTION);
  localparam int State = `HWRES_CODE(BITS, PROTECTION);

  logic at_program, at_tanh, at_state, at_raw, check, scrub;
  logic [CELL-1:0] bus_cell;
  logic bus_buffer;
  assign at_program = bus_column_i == `HWRES_COLUMN_PROGRAM;
  assign at_tanh = bus_column_i == `HWRES_COLUMN_TANH;
  assign at_state = bus_column_i == `HWRES_COLUMN_STATE;
  assign at_raw = bus_column_i == `HWRES_COLUMN_RAW;
  assign bus_cell = bus_row_i[CELL-1:0];
  assign bus_buffer = current_i ^ bus_row_i[CELL];
  // The host reads retired cells too and checks what it reads, so its reads raise no alarm.
  assign check = !bus_read_i;

  // ---- The program, and each word's {action, cell} as it moves down the pipeline

  logic [Tag-1:0] issued, retiring;
  logic [LATENCY*Tag-1:0] tags;
  logic [Program-1:0] program_raw;
  logic [ADDRESS-1:0] program_where;
  logic program_bad, program_lost, tag_bad;
  hwres_ram #(.WIDTH(Tag + 3), .DEPTH(WORDS), .PROTECTION(PROTECTION)) u_program (
    .clk_i, .rst_i, .check_i(fetch_i), .scrub_i(scrub),
    .write_i(bus_write_i && at_program), .write_address_i(bus_row_i[ADDRESS-1:0]),
    .write_code_i(bus_data_i[Program-1:0]),
    .read_i(run_i || take_i || bus_read_i), .read_address_i(bus_read_i ? bus_row_i[ADDRESS-1:0] : next_pc_i),
    .raw_o(program_raw), .data_o({skip_o, last_o, issued}),
    .bad_o(program_bad), .lost_o(program_lost), .bad_address_o(program_where)
  );
  hwres_pipe #(.WIDTH(Tag), .DEPTH(LATENCY), .PROTECTION(PROTECTION)) u_tags (
    .clk_i, .rst_i, .run_i, .take_i(issue_i), .d_i(issued), .q_o(retiring), .taps_o(tags), .bad_o(tag_bad)
  );
  logic [2:0] gathering, gathered, multiplying, summed, landing;
  logic [BANK-1:0] own_bank;
  logic [CELL-1:0] landing_cell;
  assign gathering = tags[CELL+:3];
  assign gathered = tags[Tag+CELL+:3];
  assign multiplying = tags[2*Tag+CELL+:3];
  assign own_bank = tags[2*Tag+:BANK];
  assign summed = tags[(Summed-1)*Tag+CELL+:3];
  assign {landing, landing_cell} = tags[(LATENCY-2)*Tag+:Tag];

  // ---- The write port. A spoilt tag writes nothing: it could hit a cell that no retry mends.

  logic [BITS-1:0] result, neuron;
  logic [State-1:0] encoded, written, stored;
  logic write, write_all, write_buffer;
  logic [CELL-1:0] write_cell;
  assign write = run_i ? retiring[Tag-1] && !tag_bad : take_i || bus_write_i && (at_state || at_raw);
  assign write_all = run_i ? retiring[CELL+:3] == 3'(`HWRES_ACTION_OUTPUT) : take_i;
  assign {write_buffer, write_cell} = run_i ? {!current_i, retiring[CELL-1:0]}
                                    : take_i ? {take_address_i, BANK'(0)} : {bus_buffer, bus_cell};
  hwres_encode #(.WIDTH(BITS), .PROTECTION(PROTECTION)) u_encode (
    .data_i(run_i ? neuron : take_i ? take_data_i : bus_data_i[BITS-1:0]), .code_o(encoded)
  );
  assign written = at_raw && bus_write_i ? bus_data_i[State-1:0] : encoded;

  logic table_bad, table_lost;
  logic [CELL-1:0] table_where;
  if (INJECTOR != 0) begin : g_injector
    hwres_injector #(.BITS(BITS), .CELL(CELL), .PROTECTION(PROTECTION)) u_injector (
      .clk_i, .rst_i(injector_rst_i), .busy_i(run_i), .step_done_i(done_i),
      .register_write_i(bus_write_i && bus_column_i == `HWRES_COLUMN_INJECTOR),
      .table_write_i(bus_write_i && bus_column_i == `HWRES_COLUMN_FAULTS),
      .row_i(bus_cell), .data_i(bus_data_i[`HWRES_CODE(State+3, PROTECTION)-1:0]),
      .lookup_i(run_i ? landing[2] && landing != 3'(`HWRES_ACTION_OUTPUT) : at_raw),
      .cell_i(run_i ? landing_cell : bus_cell),
      .result_i(result), .result_o(neuron), .code_i(written), .code_o(stored),
      .armed_o, .scrub_o(scrub), .bad_o(control_bad_o),
      .table_bad_o(table_bad), .table_lost_o(table_lost), .table_bad_address_o(table_where)
    );
  end else begin : g_no_injector
    logic unused;
    assign unused = ^{injector_rst_i, done_i, landing, landing_cell};
    assign {neuron, stored, scrub} = {result, written, 1'b1};
    assign {armed_o, control_bad_o, table_bad, table_lost, table_where} = '0;
  end

  // ---- The lanes

  logic [CELL-1:0] peek_cell;
  logic [BANK-1:0] picked;
  assign peek_cell = offer_i ? offer_cell_i : bus_cell;
  assign picked = peek_cell[BANK-1:0];

  logic [LANES*2*BITS-1:0] products;
  logic [LANES*2-1:0] residues;
  logic [BITS-1:0] states[LANES], operands[LANES];
  logic [State-1:0] state_raws[LANES];
  logic [Term-1:0] term_raws[LANES];
  logic [LANES-1:0] at_terms, lanes_lost;
  for (genvar p = 0; p < LANES; p++) begin : g_lane
    logic bad, term_bad, state_bad;
    logic [ADDRESS-1:0] term_where;
    logic [INDEX-1:0] state_where;
    assign at_terms[p] = bus_column_i == 8'(`HWRES_COLUMN_TERMS + p);
    hwres_lane #(.BITS(BITS), .DEPTH(DEPTH), .WORDS(WORDS), .PROTECTION(PROTECTION)) u_lane (
      .clk_i, .rst_i, .run_i, .scrub_i(scrub), .check_i(check),
      .enable_i(lane_mask_i[p]), .weight_due_i(gathering != 0), .state_due_i(gathered != 0),
      .term_write_i(bus_write_i && at_terms[p]),
      .term_write_address_i(bus_row_i[ADDRESS-1:0]), .term_code_i(bus_data_i[Term-1:0]),
      .term_read_i(issue_i || bus_read_i), .term_address_i(run_i ? pc_i : bus_row_i[ADDRESS-1:0]),
      .term_raw_o(term_raws[p]),
      .state_write_i(write && (write_all || write_cell[BANK-1:0] == BANK'(p))),
      .state_write_address_i({write_buffer, write_cell[CELL-1:BANK]}), .state_code_i(stored),
      .state_read_i(run_i ? gathering != 0 && lane_mask_i[p] : bus_read_i || offer_i && picked == BANK'(p)),
      .state_buffer_i(run_i || offer_i ? current_i ^ readout_i : bus_buffer),
      .peek_index_i(peek_cell[CELL-1:BANK]),
      .state_raw_o(state_raws[p]), .state_o(states[p]), .operand_o(operands[p]),
      .product_o(products[p*2*BITS+:2*BITS]), .residue_o(residues[p*2+:2]),
      .bad_o(bad), .term_bad_o(term_bad), .term_bad_address_o(term_where),
      .state_bad_o(state_bad), .state_bad_index_o(state_where), .lost_o(lanes_lost[p])
    );
    assign lanes_bad_o[p] = bad && lane_mask_i[p];
  end

  // A tree that finds the {column, row} of the first bad word.
  for (genvar level = 0; level <= BANK; level++) begin : g_level
    for (genvar i = 0; i < LANES >> level; i++) begin : g_node
      logic found;
      logic [ROW+5:0] place;
      if (level == 0) begin : g_leaf
        assign found = g_lane[i].term_bad || g_lane[i].state_bad;
        assign place = g_lane[i].term_bad ? {6'(`HWRES_COLUMN_TERMS + i), ROW'(g_lane[i].term_where)}
                     : {6'(`HWRES_COLUMN_STATE), ROW'({g_lane[i].state_where, BANK'(i)})};
      end else begin : g_pair
        assign found = g_level[level-1].g_node[2*i].found || g_level[level-1].g_node[2*i+1].found;
        assign place = g_level[level-1].g_node[2*i].found ? g_level[level-1].g_node[2*i].place
                     : g_level[level-1].g_node[2*i+1].place;
      end
    end
  end

  // ---- Sum and activation

  logic [Sum-1:0] sum;
  logic sum_bad;
  hwres_accumulate #(.BITS(BITS), .LANES(LANES), .SUM(Sum), .PROTECTION(PROTECTION)) u_accumulate (
    .clk_i, .rst_i, .run_i, .mask_i(lane_mask_i), .products_i(products), .residues_i(residues),
    .action_i(summed), .sum_o(sum), .bad_o(sum_bad)
  );

  `HWRES_PIPE_IF(own, BITS, Summed - 3, multiplying != 3'(`HWRES_ACTION_PRUNED), operands[own_bank])

  logic lookup, activate_bad, tanh_bad, tanh_lost, line_bad;
  logic [7:0] segment, tanh_where;
  logic [2*BITS-7:0] entry;
  logic [Tanh-1:0] tanh_raw;
  hwres_activate #(.BITS(BITS), .SUM(Sum), .PROTECTION(PROTECTION)) u_activate (
    .clk_i, .rst_i, .run_i, .sum_i(sum), .action_i(summed), .own_i(own), .leak_i,
    .lookup_o(lookup), .segment_o(segment), .entry_i(entry), .result_o(result), .bad_o(activate_bad)
  );
  hwres_ram #(.WIDTH(2 * BITS - 6), .DEPTH(256), .PROTECTION(PROTECTION)) u_tanh (
    .clk_i, .rst_i, .check_i(check), .scrub_i(scrub),
    .write_i(bus_write_i && at_tanh), .write_address_i(bus_row_i[7:0]), .write_code_i(bus_data_i[Tanh-1:0]),
    .read_i(run_i && lookup || bus_read_i), .read_address_i(run_i ? segment : bus_row_i[7:0]),
    .raw_o(tanh_raw), .data_o(entry), .bad_o(tanh_bad), .lost_o(tanh_lost), .bad_address_o(tanh_where)
  );

  // ---- Bus reads and errors

  // An OR of words that are 0 unless chosen is shallower than a multiplexer.
  logic [State-1:0] peeked;
  logic [BUS-1:0] early;
  always_comb begin
    peeked = '0;
    for (int p = 0; p < LANES; p++) begin
      peeked |= picked != BANK'(p) ? '0 : at_raw && !offer_i ? state_raws[p] : State'(states[p]);
    end
  end
  assign early = offer_i || at_state || at_raw ? BUS'(peeked) : at_tanh ? BUS'(tanh_raw) : bus_other_i;

  // The program and the terms are in block RAM in every family, so they join last.
  localparam int Late = Term > Program ? Term : Program;
  logic [(LANES+1)*Late-1:0] late_words;
  for (genvar p = 0; p < LANES; p++) begin : g_late
    assign late_words[p*Late+:Late] = Late'(term_raws[p]);
  end
  assign late_words[LANES*Late+:Late] = Late'(program_raw);
  hwres_choose #(.WIDTH(Late), .COUNT(LANES + 1)) u_choose (
    .chosen_i(offer_i ? '0 : {at_program, at_terms}), .words_i(late_words), .rest_i(early[Late-1:0]),
    .word_o(bus_data_o[Late-1:0])
  );
  assign bus_data_o[BUS-1:Late] = early[BUS-1:Late];

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .bad_i(tag_bad || own_bad), .bad_o(line_bad));
  assign shared_bad_o = sum_bad || activate_bad || line_bad;
  assign memory_lost_o = |{lanes_lost, program_lost, tanh_lost, table_lost};
  assign {memory_bad_o, memory_column_o, memory_row_o} =
      program_bad ? {1'b1, 6'(`HWRES_COLUMN_PROGRAM), ROW'(program_where)}
    : tanh_bad ? {1'b1, 6'(`HWRES_COLUMN_TANH), ROW'(tanh_where)}
    : table_bad ? {1'b1, 6'(`HWRES_COLUMN_FAULTS), ROW'(table_where)}
    : {g_level[BANK].g_node[0].found, g_level[BANK].g_node[0].place};

  logic unused;
  assign unused = ^{tags, bus_row_i, bus_data_i};
endmodule

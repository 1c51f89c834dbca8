// Carries out requests (docs/protocol.md) on the core's streams and bus.
//
// The alarm byte is the last of a reply's trailer, so an error in anything that the frame
// carries has reached the alarms by the time it is sampled.
module hwres_bridge #(
  parameter int LANES = 4,
  parameter int PROTECTION = hwres_pkg::PROTECTION_DETECT,
  localparam int BUS = hwres_pkg::bus_width(PROTECTION)
) (
  input  logic            clk_i,
  input  logic            rst_i,
  // hwres_deframe
  input  logic            request_held_i,
  input  logic            request_good_i,
  output logic            request_release_o,
  input  logic            request_valid_i,
  output logic            request_pop_o,
  input  logic [7:0]      request_data_i,
  input  logic            request_empty_i,
  // hwres_frame
  output logic            reply_send_o,
  output logic            reply_sum_o,
  output logic            reply_end_o,
  output logic            reply_clear_o,
  output logic [7:0]      reply_data_o,
  input  logic            reply_ready_i,
  input  logic            reply_sum_good_i,
  // hwres_core
  output logic            in_valid_o,
  input  logic            in_ready_i,
  input  logic            in_last_i,
  input  logic            out_valid_i,
  output logic            out_ready_o,
  input  logic            out_last_i,
  output logic            bus_read_o,
  output logic            bus_write_o,
  output logic            bus_inject_o,
  output logic [7:0]      bus_column_o,
  output logic [15:0]     bus_row_o,
  output logic [BUS-1:0]  bus_data_o,  // also the sample's word
  input  logic [BUS-1:0]  bus_data_i,  // also the output's word
  output logic            commit_o,
  output logic            uncommit_o,
  input  logic            committed_i,
  input  logic [7:0]      alarms_i,
  output logic            signature_clear_o,
  // hwres_history
  output logic            history_record_o,
  output logic            history_read_o,
  output logic [15:0]     history_row_o,
  output logic [2:0]      history_byte_o,
  input  logic [7:0]      history_data_i,
  output logic            idle_o,
  output logic            err_o
);
  typedef enum logic [3:0] {
    Idle,
    Header,    // read the request's header
    Dispatch,  // decide what the request asks for
    Gather,    // read a word of the payload
    Store,     // write it to the bus, or give it to the core as an input
    Collect,   // wait for an output
    Emit,      // send a word, or add it to COMMIT's checksum
    Next,      // read the next row, or end the column
    Check,     // compare COMMIT's checksum
    Trailer,   // send the trailer and end the frame
    Accept,    // tell the core that its output has been sent
    Ended,     // the frame has ended
    Record,    // write the step's row of the history
    Recall,    // read a byte of the history or the signature
    Recalled,  // wait for it
    Report     // as Emit, for that byte
  } state_e;

  struct packed {
    logic state, count, asked, rows_left, writing, sampling, status, command, number, column, row, stop, step, word;
  } err;

  state_e state, state_d;
  logic [3:0] state_bits;
  hwres_reg #(.WIDTH(4), .PROTECTION(PROTECTION)) u_state (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(state_d), .q_o(state_bits), .err_o(err.state)
  );
  assign state = state_e'(state_bits);

  logic [2:0] count, count_d;  // bytes, within a header, word or trailer
  hwres_reg #(.WIDTH(3), .PROTECTION(PROTECTION)) u_count (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(count_d), .q_o(count), .err_o(err.count)
  );

  logic asked, asked_d;  // the bus was reading in the last cycle
  hwres_reg #(.PROTECTION(PROTECTION)) u_asked (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(asked_d), .q_o(asked), .err_o(err.asked)
  );

  logic rows_left, rows_left_d;  // follows `row` by a cycle
  hwres_reg #(.PROTECTION(PROTECTION)) u_rows_left (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(rows_left_d), .q_o(rows_left), .err_o(err.rows_left)
  );

  logic writing, writing_d;  // these two decode Store a cycle early, as they reach all of the core
  hwres_reg #(.PROTECTION(PROTECTION), .STRICT(1)) u_writing (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(writing_d), .q_o(writing), .err_o(err.writing)
  );

  logic sampling, sampling_d;
  hwres_reg #(.PROTECTION(PROTECTION), .STRICT(1)) u_sampling (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(sampling_d), .q_o(sampling), .err_o(err.sampling)
  );

  logic [2:0] status, status_d;
  hwres_reg #(.WIDTH(3), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_status (
    .clk_i, .rst_i, .load_i(1'b1), .d_i(status_d), .q_o(status), .err_o(err.status)
  );

  logic [3:0] op;
  logic [2:0] size;
  logic [7:0] header;  // which of its bytes arrives
  logic sized, running, stepping, summing, stepped, more, gathered, stored, fetched, next_column, rewind, seek;
  logic at_history, emitting, run_goes_on, counted, recorded;

  logic [7:0] command;  // {word size, operation}
  hwres_reg #(.WIDTH(8), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_command (
    .clk_i, .rst_i, .load_i(header[0]), .d_i(request_data_i), .q_o(command), .err_o(err.command)
  );

  logic [7:0] number;
  hwres_reg #(.WIDTH(8), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_number (
    .clk_i, .rst_i, .load_i(header[1]), .d_i(request_data_i), .q_o(number), .err_o(err.number)
  );

  logic [7:0] column;
  hwres_reg #(.WIDTH(8), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_column (
    .clk_i, .rst_i, .load_i(header[2] || next_column), .d_i(state == Header ? request_data_i : column + 1'b1),
    .q_o(column), .err_o(err.column)
  );

  logic [15:0] row;
  hwres_reg #(.WIDTH(16), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY), .STRICT(1)) u_row (
    .clk_i, .rst_i(rst_i || rewind), .load_i(header[3] || header[4] || bus_write_o || fetched),
    .d_i(state == Header ? {row[7:0], request_data_i} : row + 1'b1), .q_o(row), .err_o(err.row)
  );

  logic [15:0] stop;
  hwres_reg #(.WIDTH(16), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY), .STRICT(1)) u_stop (
    .clk_i, .rst_i, .load_i(header[5] || header[6]), .d_i({stop[7:0], request_data_i}), .q_o(stop), .err_o(err.stop)
  );

  logic [15:0] step;
  hwres_reg #(.WIDTH(16), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_step (
    .clk_i, .rst_i, .load_i(seek || counted), .d_i(state == Dispatch ? row : step + 1'b1), .q_o(step),
    .err_o(err.step)
  );

  logic [BUS-1:0] word;
  hwres_reg #(.WIDTH(BUS), .PROTECTION(PROTECTION), .GUARD(hwres_pkg::GUARD_PARITY)) u_word (
    .clk_i, .rst_i(rst_i || state == Dispatch || stored), .load_i(state == Gather && request_valid_i),
    .d_i({word[BUS-9:0], request_data_i}), .q_o(word), .err_o(err.word)
  );

  assign {size, op} = command[6:0];
  assign header = 8'(state == Header && request_valid_i) << count;
  assign sized = command[7:4] != 0 && command[7:4] <= 4'(BUS / 8);
  assign running = op == hwres_pkg::OP_RUN;
  assign stepping = op == hwres_pkg::OP_STEP || running;
  assign at_history = column == hwres_pkg::COLUMN_SIGNATURE || column == hwres_pkg::COLUMN_HISTORY;
  assign summing = op == hwres_pkg::OP_COMMIT;
  assign stepped = stepping && status == hwres_pkg::STATUS_OK;
  assign more = stepped && !request_empty_i;
  assign run_goes_on = running && !request_empty_i;
  assign counted = state == Ended && stepped || state == Accept && out_last_i && run_goes_on;
  assign recorded = state == Record && count[1:0] == 2'd3;
  assign emitting = state == Emit || state == Report;
  assign stored = bus_write_o || in_ready_i;
  assign fetched = state == Next && rows_left && asked;
  assign next_column = state == Next && !rows_left && summing && column < 8'(int'(hwres_pkg::COLUMN_TERMS) + LANES - 1);
  assign rewind = state == Dispatch && stepping || state == Trailer || next_column;
  assign seek = state == Dispatch && sized && op == hwres_pkg::OP_SEEK;
  assign asked_d = bus_read_o;
  assign gathered = state == Gather && request_valid_i && count + 1'b1 == size;
  assign writing_d = gathered && !stepping;
  assign sampling_d = gathered && stepping || state == Store && sampling && !in_ready_i;
  assign rows_left_d = row != stop;

  logic [63:0] word_bytes, trailer_bytes;
  assign word_bytes = 64'(bus_data_i);
  assign trailer_bytes = {24'b0, alarms_i, more, 4'b0, status, step[7:0], step[15:8], number};
  assign reply_data_o = state == Check ? request_data_i
                      : state == Report ? history_data_i
                      : state == Trailer ? trailer_bytes[8*count+:8] : word_bytes[8*count+:8];
  assign reply_send_o = emitting && !summing || state == Trailer && count < 3'(hwres_pkg::LINK_TRAILER);
  assign reply_sum_o = emitting && summing || state == Check && request_valid_i;
  assign reply_end_o = state == Trailer && count >= 3'(hwres_pkg::LINK_TRAILER);
  assign reply_clear_o = state == Check && request_empty_i;
  assign commit_o = reply_clear_o && reply_sum_good_i;
  assign uncommit_o = reply_clear_o && !reply_sum_good_i;
  assign request_pop_o = request_valid_i && (state == Header || state == Gather || state == Check && reply_ready_i);
  assign request_release_o = state == Ended && !stepped || recorded && request_empty_i;
  assign in_valid_o = sampling;
  assign out_ready_o = state == Accept;
  assign bus_write_o = writing;
  assign bus_inject_o = op == hwres_pkg::OP_INJECT;
  // A read begins while the last byte of the word before goes out. That word stays on the bus until
  // two cycles of reading come in a row.
  assign bus_read_o = state == Next && rows_left || state == Emit && count == 0 && !asked && !out_valid_i;
  assign bus_column_o = column;
  assign bus_row_o = row;
  assign bus_data_o = word;
  assign signature_clear_o = state == Dispatch && sized && stepping;
  assign history_record_o = state == Record;
  assign history_read_o = state == Recall || state == Recalled;
  assign history_row_o = history_record_o ? step : row;
  assign history_byte_o = count;
  assign idle_o = state == Idle;

  always_comb begin
    state_d = state;
    count_d = count;
    status_d = status;
    case (state)
      Idle: begin
        count_d = '0;
        status_d = request_good_i ? hwres_pkg::STATUS_OK : hwres_pkg::STATUS_BAD_FRAME;
        if (request_held_i && request_good_i) state_d = Header;
        else if (request_held_i) state_d = Trailer;
      end
      Header: if (request_valid_i) begin
        count_d = count + 1'b1;
        if (count == 3'(hwres_pkg::LINK_HEADER - 1)) state_d = Dispatch;
      end
      Dispatch: begin
        state_d = Trailer;
        count_d = '0;
        case (sized ? op : 4'b0)
          hwres_pkg::OP_READ, hwres_pkg::OP_COMMIT: state_d = Next;
          hwres_pkg::OP_WRITE, hwres_pkg::OP_INJECT: state_d = Gather;
          hwres_pkg::OP_SEEK: state_d = Trailer;
          hwres_pkg::OP_STEP, hwres_pkg::OP_RUN: begin
            if (!committed_i) status_d = hwres_pkg::STATUS_NOT_COMMITTED;
            else if (row != step) status_d = hwres_pkg::STATUS_OUT_OF_STEP;
            else state_d = Gather;
          end
          default: status_d = hwres_pkg::STATUS_BAD_REQUEST;
        endcase
      end
      Gather: if (request_empty_i) begin
        state_d = Trailer;
        count_d = '0;
        status_d = hwres_pkg::STATUS_BAD_REQUEST;
      end else if (gathered) begin
        state_d = Store;
        count_d = '0;
      end else if (request_valid_i) begin
        count_d = count + 1'b1;
      end
      Store: begin
        if (!sampling && request_empty_i) state_d = Trailer;
        else if (sampling && in_ready_i && in_last_i) state_d = Collect;
        else if (!sampling || in_ready_i) state_d = Gather;
      end
      Collect: if (out_valid_i) begin
        state_d = Emit;
        count_d = size - 1'b1;
      end
      Emit: if (reply_ready_i) begin
        if (count != 0) count_d = count - 1'b1;
        else if (out_valid_i) state_d = Accept;
        else state_d = Next;
      end
      Accept: begin
        if (!out_last_i) state_d = Collect;
        else if (run_goes_on) state_d = Record;
        else state_d = Next;
      end
      Next: if (fetched) begin
        if (at_history) state_d = Recall;
        else state_d = Emit;
        count_d = size - 1'b1;
      end else if (!rows_left) begin
        if (next_column) state_d = Dispatch;
        else if (summing) state_d = Check;
        else state_d = Trailer;
      end
      Check: if (request_empty_i) begin
        state_d = Trailer;
        if (!reply_sum_good_i) status_d = hwres_pkg::STATUS_BAD_CHECKSUM;
      end
      Trailer: if (reply_ready_i && reply_end_o) begin
        state_d = Ended;
        count_d = '0;
      end else if (reply_ready_i) begin
        count_d = count + 1'b1;
      end
      Ended: begin
        if (stepped) state_d = Record;
        else state_d = Idle;
      end
      Record: if (recorded) begin
        if (request_empty_i) state_d = Idle;
        else state_d = Gather;
        count_d = '0;
      end else begin
        count_d = count + 1'b1;
      end
      Recall: state_d = Recalled;
      Recalled: state_d = Report;
      Report: if (reply_ready_i && count == 0) begin
        state_d = Next;
      end else if (reply_ready_i) begin
        state_d = Recall;
        count_d = count - 1'b1;
      end
    endcase
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (.clk_i, .rst_i, .err_i(|err), .err_o);

  logic unused;
  assign unused = header[7];

`ifdef FORMAL
  // For any request, and whatever the core and the line do.
  logic f_started = 1'b0;
  always_ff @(posedge clk_i) f_started <= f_started || rst_i;
  always_comb begin
    if (f_started) begin
      assume (!(request_valid_i && request_empty_i));
      if (request_release_o) releases_only_when_done: assert (state_d == Idle);
      one_reply_action_at_a_time: assert (2'(reply_send_o) + 2'(reply_sum_o) + 2'(reply_end_o) <= 2'd1);
      if (writing || sampling) stores_only_in_store: assert (state == Store);
      if (writing) steps_write_nothing: assert (!stepping && !sampling);
      if (state != Idle && state != Trailer && state != Ended) begin
        acts_only_if_ok: assert (status == hwres_pkg::STATUS_OK);
      end
    end
  end
`endif
endmodule

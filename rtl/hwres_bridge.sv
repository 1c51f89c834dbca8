// Carries out requests (docs/protocol.md) on the core's streams and bus.
//
// The alarm byte is the last of a reply's trailer, so an error in anything that the frame
// carries has reached the alarms by the time it is sampled.
`include "hwres.svh"
module hwres_bridge #(
  parameter int LANES = 4,
  parameter int PROTECTION = 1,
  localparam int BUS = `HWRES_BUS(PROTECTION)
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
  output logic            idle_o,
  output logic            bad_o
);
  localparam logic [3:0] Idle = 0, Header = 1, Dispatch = 2, Gather = 3, Store = 4, Collect = 5, Emit = 6, Next = 7,
                         Check = 8, Trailer = 9, Accept = 10, Ended = 11;

  `HWRES_CONTROL(state, 4)
  `HWRES_CONTROL(count, 3)      // bytes, within a header, word or trailer
  `HWRES_CONTROL(asked, 1)      // the bus was reading in the last cycle
  `HWRES_CONTROL(rows_left, 1)  // follows `row` by a cycle
  `HWRES_CONTROL(writing, 1)    // these two decode Store a cycle early, as they reach all of the core
  `HWRES_CONTROL(sampling, 1)
  `HWRES_DATA(status, 3)

  logic [3:0] op;
  logic [2:0] size;
  logic [7:0] header;  // which of its bytes arrives
  logic sized, stepping, summing, stepped, more, gathered, stored, fetched, next_column, rewind, seek;

  `HWRES_HELD(command, 8, header[0], request_data_i)  // {word size, operation}
  `HWRES_HELD(number, 8, header[1], request_data_i)
  `HWRES_HELD(column, 8, header[2] || next_column, state == Header ? request_data_i : column + 1'b1)
  `HWRES_CLEARED(row, 16, rewind, header[3] || header[4] || bus_write_o || fetched,
                 state == Header ? {row[7:0], request_data_i} : row + 1'b1)
  `HWRES_HELD(stop, 16, header[5] || header[6], {stop[7:0], request_data_i})
  `HWRES_HELD(step, 16, seek || state == Ended && stepped, state == Dispatch ? row : step + 1'b1)
  `HWRES_CLEARED(word, BUS, state == Dispatch || stored, state == Gather && request_valid_i,
                 {word[BUS-9:0], request_data_i})

  assign {size, op} = command[6:0];
  assign header = 8'(state == Header && request_valid_i) << count;
  assign sized = command[7:4] != 0 && command[7:4] <= 4'(BUS / 8);
  assign stepping = op == `HWRES_OP_STEP;
  assign summing = op == `HWRES_OP_COMMIT;
  assign stepped = stepping && status == `HWRES_STATUS_OK;
  assign more = stepped && !request_empty_i;
  assign stored = bus_write_o || in_ready_i;
  assign fetched = state == Next && rows_left && asked;
  assign next_column = state == Next && !rows_left && summing && column < 8'(`HWRES_COLUMN_TERMS + LANES - 1);
  assign rewind = state == Dispatch && stepping || state == Trailer || next_column;
  assign seek = state == Dispatch && sized && op == `HWRES_OP_SEEK;
  assign asked_d = bus_read_o;
  assign gathered = state == Gather && request_valid_i && count + 1'b1 == size;
  assign writing_d = gathered && !stepping;
  assign sampling_d = gathered && stepping || state == Store && sampling && !in_ready_i;
  assign rows_left_d = row != stop;

  logic [63:0] word_bytes, trailer_bytes;
  assign word_bytes = 64'(bus_data_i);
  assign trailer_bytes = {24'b0, alarms_i, more, 4'b0, status, step[7:0], step[15:8], number};
  assign reply_data_o = state == Check ? request_data_i
                      : state == Trailer ? trailer_bytes[8*count+:8] : word_bytes[8*count+:8];
  assign reply_send_o = state == Emit && !summing || state == Trailer && count < `HWRES_LINK_TRAILER;
  assign reply_sum_o = state == Emit && summing || state == Check && request_valid_i;
  assign reply_end_o = state == Trailer && count >= `HWRES_LINK_TRAILER;
  assign reply_clear_o = state == Check && request_empty_i;
  assign commit_o = reply_clear_o && reply_sum_good_i;
  assign uncommit_o = reply_clear_o && !reply_sum_good_i;
  assign request_pop_o = request_valid_i && (state == Header || state == Gather || state == Check && reply_ready_i);
  assign request_release_o = state == Ended && !more;
  assign in_valid_o = sampling;
  assign out_ready_o = state == Accept;
  assign bus_write_o = writing;
  assign bus_inject_o = op == `HWRES_OP_INJECT;
  // A read begins while the last byte of the word before goes out. That word stays on the bus until
  // two cycles of reading come in a row.
  assign bus_read_o = state == Next && rows_left || state == Emit && count == 0 && !asked && !out_valid_i;
  assign {bus_column_o, bus_row_o, bus_data_o} = {column, row, word};
  assign idle_o = state == Idle;

  always_comb begin
    state_d = state;
    count_d = count;
    status_d = status;
    case (state)
      Idle: begin
        count_d = '0;
        status_d = request_good_i ? 3'(`HWRES_STATUS_OK) : 3'(`HWRES_STATUS_BAD_FRAME);
        if (request_held_i) state_d = request_good_i ? Header : Trailer;
      end
      Header: if (request_valid_i) begin
        count_d = count + 1'b1;
        if (count == `HWRES_LINK_HEADER - 1) state_d = Dispatch;
      end
      Dispatch: begin
        {state_d, count_d} = {Trailer, 3'b0};
        case (sized ? op : 4'b0)
          `HWRES_OP_READ, `HWRES_OP_COMMIT: state_d = Next;
          `HWRES_OP_WRITE, `HWRES_OP_INJECT: state_d = Gather;
          `HWRES_OP_SEEK: state_d = Trailer;
          `HWRES_OP_STEP: begin
            if (!committed_i) status_d = `HWRES_STATUS_NOT_COMMITTED;
            else if (row != step) status_d = `HWRES_STATUS_OUT_OF_STEP;
            else state_d = Gather;
          end
          default: status_d = `HWRES_STATUS_BAD_REQUEST;
        endcase
      end
      Gather: if (request_empty_i) begin
        {state_d, count_d} = {Trailer, 3'b0};
        status_d = `HWRES_STATUS_BAD_REQUEST;
      end else if (request_valid_i) begin
        count_d = count + 1'b1;
        if (gathered) {state_d, count_d} = {Store, 3'b0};
      end
      Store: if (!sampling) state_d = request_empty_i ? Trailer : Gather;
      else if (in_ready_i) state_d = in_last_i ? Collect : Gather;
      Collect: if (out_valid_i) {state_d, count_d} = {Emit, size - 1'b1};
      Emit: if (reply_ready_i) begin
        if (count != 0) count_d = count - 1'b1;
        else state_d = out_valid_i ? Accept : Next;
      end
      Accept: state_d = out_last_i ? Next : Collect;
      Next: if (fetched) {state_d, count_d} = {Emit, size - 1'b1};
      else if (!rows_left) state_d = next_column ? Dispatch : summing ? Check : Trailer;
      Check: if (request_empty_i) begin
        state_d = Trailer;
        if (!reply_sum_good_i) status_d = `HWRES_STATUS_BAD_CHECKSUM;
      end
      Trailer: if (reply_ready_i) begin
        count_d = count + 1'b1;
        if (reply_end_o) {state_d, count_d} = {Ended, 3'b0};
      end
      Ended: state_d = more ? Gather : Idle;
      default: state_d = Idle;
    endcase
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (
    .clk_i, .rst_i, .bad_o,
    .bad_i(|{state_bad, count_bad, asked_bad, rows_left_bad, writing_bad, sampling_bad, status_bad, command_bad,
             number_bad, column_bad, row_bad, stop_bad, step_bad, word_bad})
  );

  logic unused;
  assign unused = header[7];
endmodule

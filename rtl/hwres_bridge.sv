// Carries out requests (docs/protocol.md) on the core's streams and bus.
//
// The alarm byte is the last of a reply's trailer, so an error in anything that the frame
// carries has reached the alarms by the time it is sampled.
`include "hwres.svh"
module hwres_bridge #(
  parameter int BITS = 16,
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
  input  logic [BITS-1:0] out_data_i,
  input  logic            out_last_i,
  output logic            bus_read_o,
  output logic            bus_write_o,
  output logic            bus_inject_o,
  output logic [7:0]      bus_column_o,
  output logic [15:0]     bus_row_o,
  output logic [BUS-1:0]  bus_data_o,  // also the sample's word
  input  logic [BUS-1:0]  bus_data_i,
  output logic            commit_o,
  output logic            uncommit_o,
  input  logic            committed_i,
  input  logic [7:0]      alarms_i,
  output logic            idle_o,
  output logic            bad_o
);
  localparam logic [3:0] Idle = 0, Header = 1, Dispatch = 2, Gather = 3, Store = 4, Collect = 5, Emit = 6, Next = 7,
                         Check = 8, Trailer = 9;

  `HWRES_CONTROL(state, 4)
  `HWRES_CONTROL(count, 3)    // bytes, within a header, word or trailer
  `HWRES_CONTROL(age, 2)      // cycles for which the bus has been reading this address
  `HWRES_CONTROL(outputs, 1)  // more outputs follow the word being sent
  `HWRES_DATA(status, 3)
  `HWRES_DATA(command, 8)     // {word size, operation}
  `HWRES_DATA(number, 8)
  `HWRES_DATA(column, 8)
  `HWRES_DATA(row, 16)
  `HWRES_DATA(stop, 16)
  `HWRES_DATA(step, 16)
  `HWRES_DATA(word, BUS)

  logic [3:0] op;
  logic [2:0] size, byte_number;
  logic sized, stepping, summing, stepped, more, arrived;
  assign {size, op} = command[6:0];
  assign sized = command[7:4] != 0 && command[7:4] <= 4'(BUS / 8);
  assign stepping = op == `HWRES_OP_STEP;
  assign summing = op == `HWRES_OP_COMMIT;
  assign stepped = stepping && status == `HWRES_STATUS_OK;
  assign more = stepped && !request_empty_i;
  assign arrived = request_valid_i && !request_empty_i;
  assign byte_number = count - 1'b1;

  logic [63:0] word_bytes, trailer_bytes;
  assign word_bytes = 64'(word);
  assign trailer_bytes = {24'b0, alarms_i, more, 4'b0, status, step[7:0], step[15:8], number};
  assign reply_data_o = state == Check ? request_data_i
                      : state == Trailer ? trailer_bytes[8*count+:8] : word_bytes[8*byte_number+:8];
  assign reply_send_o = state == Emit && !summing || state == Trailer && count < `HWRES_LINK_TRAILER;
  assign reply_sum_o = state == Emit && summing || state == Check && arrived;
  assign reply_end_o = state == Trailer && count >= `HWRES_LINK_TRAILER;
  assign reply_clear_o = state == Check && request_empty_i;
  assign commit_o = reply_clear_o && reply_sum_good_i;
  assign uncommit_o = reply_clear_o && !reply_sum_good_i;
  assign request_pop_o = arrived && (state == Header || state == Gather || state == Check && reply_ready_i);
  assign request_release_o = reply_end_o && reply_ready_i && !more;
  assign in_valid_o = state == Store && stepping;
  assign out_ready_o = state == Collect;
  assign bus_write_o = state == Store && !stepping;
  assign bus_inject_o = op == `HWRES_OP_INJECT;
  // Reading on while a word goes out has the next one ready in time.
  assign bus_read_o = (state == Next || state == Emit) && !outputs;
  assign {bus_column_o, bus_row_o, bus_data_o} = {column, row, word};
  assign idle_o = state == Idle;

  always_comb begin
    {state_d, count_d, outputs_d, status_d} = {state, count, outputs, status};
    {command_d, number_d, column_d, row_d, stop_d, step_d, word_d} = {command, number, column, row, stop, step, word};
    age_d = !bus_read_o ? '0 : age + 2'(age < 2);
    case (state)
      Idle: begin
        {count_d, outputs_d} = '0;
        status_d = request_good_i ? 3'(`HWRES_STATUS_OK) : 3'(`HWRES_STATUS_BAD_FRAME);
        if (request_held_i) state_d = request_good_i ? Header : Trailer;
      end
      Header: if (arrived) begin
        count_d = count + 1'b1;
        case (count)
          0: command_d = request_data_i;
          1: number_d = request_data_i;
          2: column_d = request_data_i;
          3, 4: row_d = 16'({row, request_data_i});
          default: stop_d = 16'({stop, request_data_i});
        endcase
        if (count == `HWRES_LINK_HEADER - 1) state_d = Dispatch;
      end
      Dispatch: begin
        {state_d, count_d} = {Trailer, 3'b0};
        case (sized ? op : 4'b0)
          `HWRES_OP_READ, `HWRES_OP_COMMIT: state_d = Next;
          `HWRES_OP_WRITE, `HWRES_OP_INJECT: state_d = Gather;
          `HWRES_OP_SEEK: step_d = row;
          `HWRES_OP_STEP: begin
            row_d = '0;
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
      end else if (arrived) begin
        word_d = count == 0 ? BUS'(request_data_i) : BUS'({word, request_data_i});
        count_d = count + 1'b1;
        if (count + 1'b1 == size) {state_d, count_d} = {Store, 3'b0};
      end
      Store: if (!stepping) begin
        row_d = row + 1'b1;
        state_d = request_empty_i ? Trailer : Gather;
      end else if (in_ready_i) begin
        state_d = in_last_i ? Collect : Gather;
      end
      Collect: if (out_valid_i) begin
        {state_d, count_d, outputs_d, word_d} = {Emit, size, !out_last_i, BUS'(out_data_i)};
      end
      Emit: if (reply_ready_i) begin
        count_d = byte_number;
        if (byte_number == 0) state_d = outputs ? Collect : Next;
      end
      Next: if (row != stop) begin
        if (age == 2) begin
          {state_d, count_d, word_d, age_d} = {Emit, size, bus_data_i, 2'b0};
          row_d = row + 1'b1;
        end
      end else if (!summing) begin
        state_d = Trailer;
      end else if (column >= 8'(`HWRES_COLUMN_TERMS + LANES - 1)) begin
        state_d = Check;
      end else begin
        column_d = column + 1'b1;
        {row_d, age_d} = '0;
      end
      Check: if (request_empty_i) begin
        state_d = Trailer;
        if (!reply_sum_good_i) status_d = `HWRES_STATUS_BAD_CHECKSUM;
      end
      Trailer: if (reply_ready_i) begin
        count_d = count + 1'b1;
        if (reply_end_o) begin
          {count_d, row_d} = '0;
          step_d = step + 16'(stepped);
          state_d = more ? Gather : Idle;
        end
      end
      default: state_d = Idle;
    endcase
  end

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (
    .clk_i, .rst_i, .bad_o,
    .bad_i(|{state_bad, count_bad, age_bad, outputs_bad, status_bad, command_bad, number_bad, column_bad, row_bad,
             stop_bad, step_bad, word_bad})
  );
endmodule

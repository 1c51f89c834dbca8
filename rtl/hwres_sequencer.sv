// Orders one step: take the inputs, run the neurons, let the pipeline drain, run the readout,
// drain again, and offer the outputs. At `correct` a step whose checks failed is run again,
// which is safe because it wrote only to the other buffer.
`include "hwres.svh"
module hwres_sequencer #(
  parameter int INDEX = 6,
  parameter int ADDRESS = 9,
  parameter int LATENCY = 15,  // from a program word to the cycle in which its result is written
  parameter int PROTECTION = 1
) (
  input  logic               clk_i,
  input  logic               rst_i,
  input  logic               abort_i,
  input  logic               committed_i,
  input  logic [ADDRESS-1:0] start_i,
  input  logic [INDEX-1:0]   input_last_i,
  input  logic [INDEX-1:0]   output_last_i,
  input  logic               in_valid_i,
  output logic               in_ready_o,
  output logic               in_last_o,
  output logic               out_valid_o,
  input  logic               out_ready_i,
  output logic               out_last_o,
  input  logic               last_i,          // fields of the program word at pc_o
  input  logic [1:0]         skip_i,
  input  logic               step_bad_i,
  output logic               fetch_o,         // read the program at next_pc_o
  output logic [ADDRESS-1:0] next_pc_o,
  output logic               issue_o,         // that word has arrived: read its terms
  output logic [ADDRESS-1:0] pc_o,
  output logic               run_o,
  output logic               busy_o,          // running or offering
  output logic               offer_o,         // an output is read, captured, and then shown
  output logic               capture_o,
  output logic               take_o,          // write the input to buffer take_buffer_o
  output logic               take_buffer_o,
  output logic [INDEX-1:0]   item_o,          // which input or output
  output logic               current_o,       // the buffer that holds the last finished step
  output logic               readout_o,
  output logic               done_o,
  output logic               gave_up_o,
  output logic               bad_o
);
  localparam int Retries = 2;

  `HWRES_CONTROL(run, 1)
  `HWRES_CONTROL(moving, 1)  // `run` again, for the thousands of flip-flops that it enables
  `HWRES_CONTROL(busy, 1)
  `HWRES_CONTROL(issue, 1)
  `HWRES_CONTROL(offer, 1)
  `HWRES_CONTROL(second, 1)  // second cycle of an input, or an output has been read
  `HWRES_CONTROL(shown, 1)
  `HWRES_CONTROL(readout, 1)
  `HWRES_CONTROL(current, 1)
  `HWRES_CONTROL(item, INDEX)
  `HWRES_CONTROL(pc, ADDRESS)
  `HWRES_CONTROL(drain, 5)

  logic finished, retry, retry_bad;
  assign finished = run && !issue && drain == 0 && readout;
  assign take_o = !busy && committed_i && in_valid_i;
  assign in_ready_o = take_o && second;
  assign in_last_o = item == input_last_i;
  assign capture_o = offer && second;
  assign out_valid_o = shown;
  assign out_last_o = item == output_last_i;
  assign done_o = finished && !retry;

  // skip_i comes late, out of a block RAM, so it is kept off the carry chain.
  logic [2:0] ahead;
  assign ahead = 3'(pc[1:0]) + 3'(skip_i) + 1'b1;

  always_comb begin
    {run_d, offer_d, second_d, readout_d, current_d} = {run, offer, second, readout, current};
    {issue_d, shown_d, item_d, pc_d, drain_d} = {2'b0, item, start_i, drain};
    if (issue) begin
      pc_d = {ahead[2] ? pc[ADDRESS-1:2] + 1'b1 : pc[ADDRESS-1:2], ahead[1:0]};
      issue_d = !last_i;
      drain_d = readout ? 5'(LATENCY) : 5'(LATENCY - 2);
    end else if (finished) begin
      readout_d = 1'b0;
      issue_d = retry;
      run_d = retry;
      offer_d = !retry;
      current_d = current ^ !retry;
    end else if (run) begin
      pc_d = pc;
      if (drain == 0) {readout_d, issue_d} = 2'b11;
      else drain_d = drain - 1'b1;
    end else if (offer) begin
      second_d = !second && !shown;
      shown_d = second || shown && !out_ready_i;
      if (shown && out_ready_i) begin
        item_d = out_last_o ? '0 : item + 1'b1;
        offer_d = !out_last_o;
      end
    end else begin
      second_d = take_o && !second;
      if (in_ready_o) begin
        item_d = in_last_o ? '0 : item + 1'b1;
        {run_d, issue_d} = {2{in_last_o}};
      end
    end
    if (abort_i) {run_d, issue_d, offer_d, second_d, shown_d, readout_d, item_d} = '0;
  end

  if (PROTECTION == 2) begin : g_retry
    `HWRES_CONTROL(failed, 1)
    `HWRES_CONTROL(tries, 2)
    assign failed_d = run && !finished && (failed || step_bad_i);
    assign tries_d = !run ? '0 : tries + 2'(finished && retry);
    assign retry = (failed || step_bad_i) && tries != 2'(Retries);
    assign gave_up_o = done_o && (failed || step_bad_i);
    assign retry_bad = failed_bad || tries_bad;
  end else begin : g_once
    assign {retry, retry_bad} = '0;
    assign gave_up_o = step_bad_i;
  end

  assign {moving_d, busy_d} = {run_d, run_d || offer_d};
  assign {fetch_o, next_pc_o, issue_o, pc_o} = {issue_d, pc_d, issue, pc};
  assign {run_o, busy_o, offer_o, take_buffer_o, item_o} = {moving, busy, offer, second, item};
  assign {current_o, readout_o} = {current, readout};

  hwres_flag #(.PROTECTION(PROTECTION)) u_flag (
    .clk_i, .rst_i, .bad_o,
    .bad_i(|{run_bad, moving_bad, busy_bad, issue_bad, offer_bad, second_bad, shown_bad, readout_bad, current_bad,
             item_bad, pc_bad, drain_bad, retry_bad})
  );
endmodule

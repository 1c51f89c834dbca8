// An 8-tap low-pass FIR filter with one multiplier. It takes a sample when `x_ready` is high, and gives
// its output nine cycles later. With PARITY, `error` reports a stored sample that has been upset.
module filter #(
  parameter PARITY = 1
) (
  input  wire               clk,
  input  wire               rst_n,
  input  wire signed [7:0]  x,
  input  wire               x_valid,
  output wire               x_ready,
  output reg  signed [15:0] y,
  output reg                y_valid,
  output reg                error
);
  reg [8:0] samples [0:7];  // each with a parity bit on top
  reg [2:0] newest;
  reg [2:0] tap;
  reg busy;
  reg signed [15:0] sum;

  integer i;
  initial for (i = 0; i < 8; i = i + 1) samples[i] = 0;

  function signed [7:0] coefficient(input [2:0] number);
    case (number)
      0, 7: coefficient = -3;
      1, 6: coefficient = 5;
      2, 5: coefficient = 23;
      default: coefficient = 39;
    endcase
  endfunction

  wire [2:0] next = newest + 3'd1;
  wire [2:0] address = newest - tap;
  wire [8:0] sample = samples[address];
  wire signed [15:0] total = sum + $signed(sample[7:0]) * coefficient(tap);
  wire take = x_valid && x_ready;
  assign x_ready = !busy;

  always @(posedge clk) if (take) samples[next] <= {^x, x};

  always @(posedge clk or negedge rst_n) begin
    if (!rst_n) begin
      newest <= 0;
      tap <= 0;
      busy <= 0;
      sum <= 0;
      y <= 0;
      y_valid <= 0;
      error <= 0;
    end else begin
      y_valid <= busy && tap == 7;
      error <= PARITY && busy && ^sample;
      if (take) begin
        newest <= next;
        tap <= 0;
        busy <= 1;
        sum <= 0;
      end else if (busy) begin
        tap <= tap + 3'd1;
        sum <= total;
        if (tap == 7) begin
          busy <= 0;
          y <= total;
        end
      end
    end
  end
endmodule

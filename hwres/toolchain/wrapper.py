"""The Verilog module round a design that lets sim/harness.h clock it and settle it through its ports.

Verilator recomputes logic only when something that drives it has been triggered, so it would not notice a
flip-flop that C++ has changed. Declaring them all writable would recompute all logic at every `eval()`.
The wrapper instead gives every flip-flop a second driver, which `settle_i` triggers and which never writes.
"""

from collections.abc import Mapping, Sequence

from hwres.toolchain.elaboration import TopPort

WRAPPER = "harness"
TEMPLATE = """\
/* verilator lint_off BLKANDNBLK */
/* verilator lint_off ENUMVALUE */
/* verilator lint_off MULTIDRIVEN */
module harness (
  {ports},
  input logic cycle_i,  // each change makes a whole clock pulse, so that one eval() is one cycle
  input logic settle_i  // each change brings the logic in line with the flip-flops and memories
);
  logic clk, cycle_seen, settle_seen;
  assign clk = clk_i || cycle_i != cycle_seen;
  always @(posedge clk) cycle_seen <= cycle_i;

  {top} {parameters} {top} (.clk_i(clk), .*);

  always @(posedge settle_i or negedge settle_i) begin
    settle_seen <= settle_i;
    if (settle_seen == settle_i) begin
      {writes}
    end
  end
endmodule
"""


def wrapper(top: str, parameters: Mapping[str, int], ports: Sequence[TopPort], state: Sequence[str]) -> str:
    """`state` names what C++ may write. Verilator is free to optimise all else."""
    declared = [f"{port.direction} logic [{port.width - 1}:0] {port.name}" for port in ports]
    values = [f".{name}({int(value)})" for name, value in sorted(parameters.items())]
    return TEMPLATE.format(
        top=top,
        ports=",\n  ".join(declared),
        parameters=f"#({', '.join(values)})" if values else "",
        writes="\n      ".join(f"{top}.{path} <= '0;" for path in state),
    )

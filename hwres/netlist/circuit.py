"""A synchronous circuit as gates, flip-flops and memories: what front ends make and simulators take.

Nets are numbered from 0, and each has one driver. Values have two states, and gates have no delay.
In each cycle the inputs are applied, the logic settles, the outputs are sampled, and the one clock ticks.
Every sequence of nets has its least significant bit first.
"""

from dataclasses import dataclass
from typing import NamedTuple

Nets = tuple[int, ...]

# The two constant nets.
LOW = 0
HIGH = 1

# Truth tables. Bit i is the output when the inputs, read as a binary number, equal i.
BUFFER = 0b10
NOT = 0b01
AND = 0b1000
AND_NOT = 0b0010  # the first input and not the second
OR = 0b1110
XOR = 0b0110
XOR3 = 0b10010110
MAJORITY = 0b11101000
MUX = 0b11001010  # the second input if the third is high, else the first


class LogicGate(NamedTuple):
    """Any function of a few nets, such as a LUT."""

    output: int
    table: int
    inputs: Nets


class DFlipFlop(NamedTuple):
    """Enables and resets are gates around it."""

    q: int
    d: int
    initial: int = 0


class ReadPort(NamedTuple):
    """Reads at once, without the clock. An address outside the memory reads as zero."""

    address: Nets
    data: Nets


class WritePort(NamedTuple):
    """Writes at the clock edge, with an enable for each bit. An address outside the memory writes nothing."""

    address: Nets
    data: Nets
    enables: Nets


@dataclass(frozen=True)
class Ram:
    """A memory that is kept whole. Where two ports write one bit at once, the later port wins."""

    name: str
    words: int
    width: int
    initial: bytes  # one byte for each bit, word after word
    reads: tuple[ReadPort, ...]
    writes: tuple[WritePort, ...]
    first_address: int = 0


@dataclass(frozen=True)
class Circuit:
    """`registers` and `wires` name the places for faults: each maps a name to its nets by bit number."""

    nets: int  # how many there are
    inputs: dict[str, Nets]  # without the clock
    outputs: dict[str, Nets]
    gates: tuple[LogicGate, ...]  # in any order
    flip_flops: tuple[DFlipFlop, ...]
    memories: tuple[Ram, ...]
    registers: dict[str, dict[int, int]]
    wires: dict[str, dict[int, int]]

    @property
    def input_nets(self) -> Nets:
        """In the order of the stimulus's columns."""
        return tuple(net for nets in self.inputs.values() for net in nets)

    @property
    def output_nets(self) -> Nets:
        """In the order of a trace's columns."""
        return tuple(net for nets in self.outputs.values() for net in nets)


def columns(ports: dict[str, Nets]) -> dict[str, slice]:
    """Where each input is in the stimulus, or each output in a trace."""
    found, first = {}, 0
    for name, nets in ports.items():
        found[name] = slice(first, first + len(nets))
        first += len(nets)
    return found


def restricted(table: int, count: int, position: int, value: int) -> int:
    """The truth table of the other inputs when the one at `position`, of `count`, has `value`."""
    rows = (row for row in range(1 << count) if row >> position & 1 == value)
    return sum((table >> row & 1) << number for number, row in enumerate(rows))

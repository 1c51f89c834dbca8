"""What a fault does to a circuit. Each effect begins in `cycle`, before the logic settles."""

from typing import NamedTuple

from hwres.netlist.circuit import Nets


class Invert(NamedTuple):
    """A net is inverted for one cycle. That is an SEU at a flip-flop's output, and an SET elsewhere."""

    cycle: int
    net: int


class Override(NamedTuple):
    """From now on, whatever reads `net` sees a gate with this truth table and these inputs.

    Among the inputs, `net` itself stands for what its own driver gives. With no inputs this is a stuck-at.
    """

    cycle: int
    net: int
    table: int
    inputs: Nets = ()


class RamFlip(NamedTuple):
    """A bit of the circuit's memory number `memory` is inverted. Words count from 0."""

    cycle: int
    memory: int
    word: int
    bit: int


class RamStuck(NamedTuple):
    """From now on, a bit of a memory holds `value`."""

    cycle: int
    memory: int
    word: int
    bit: int
    value: int


Effect = Invert | Override | RamFlip | RamStuck


class Injection(NamedTuple):
    """One fault, which is watched from its first effect up to, but not including, cycle `stop`."""

    effects: tuple[Effect, ...]
    stop: int

    @property
    def start(self) -> int:
        return min(effect.cycle for effect in self.effects)

    @property
    def is_permanent(self) -> bool:
        return any(isinstance(effect, Override | RamStuck) for effect in self.effects)

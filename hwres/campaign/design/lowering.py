"""What a fault in a user's design, which names its site, does to that design's circuit."""

import re
import zlib

import numpy as np

from hwres.campaign.design.description import UserDesign
from hwres.errors import BadInput
from hwres.faults.kinds import STUCK_VALUES
from hwres.faults.spec import Fault
from hwres.netlist.effects import Effect, Injection, Invert, Override, RamFlip, RamStuck

INTERMITTENT_CYCLES = 256  # the mean time between two inversions

_RANGE = r"(\d{1,9})(?:-(\d{1,9}))?"
_SPEC = re.compile(rf"(flip|stuck0|stuck1|intermittent|set):(.+?)(?::{_RANGE})?:{_RANGE}@(\d{{1,9}})")


def parse_design_fault(spec: str) -> Fault:
    """Its `step` is the cycle."""
    found = _SPEC.fullmatch(spec.strip())
    if not found:
        raise BadInput(f"fault {spec!r}: write KIND:SITE[:WORD]:BIT@CYCLE, such as flip:sum:3@100")
    kind, site, word, last_word, bit, last_bit, cycle = found.groups()
    words = int(last_word) - int(word) + 1 if last_word else 1
    bits = range(int(bit), int(last_bit or bit) + 1)
    if words < 1 or not bits:
        raise BadInput(f"fault {spec!r}: a range goes from low to high")
    return Fault(kind, site, int(cycle), None if word is None else int(word), words=words, bits=bits)


class DesignLowering:
    def __init__(self, design: UserDesign, window: int | None, seed: int) -> None:
        self._circuit = design.circuit
        self._start = design.start
        self._cycles = design.cycles
        self._window = window or design.cycles
        self._seed = seed
        self._memories = {memory.name: number for number, memory in enumerate(design.circuit.memories)}

    def injection(self, fault: Fault) -> Injection:
        if not self._start <= fault.step < self._cycles:
            raise BadInput(f"the cycle of {fault} must be from {self._start} to {self._cycles - 1}")
        stop = min(fault.step + self._window, self._cycles)
        cycles = [fault.step]
        if fault.kind == "intermittent":
            generator = np.random.default_rng([self._seed, zlib.crc32(str(fault).encode())])
            while (cycle := cycles[-1] + int(generator.geometric(1 / INTERMITTENT_CYCLES))) < stop:
                cycles.append(cycle)
        stuck = STUCK_VALUES.get(fault.kind)
        effects: list[Effect] = []
        if fault.index is None:
            for net in self._nets(fault):
                effects += [Invert(at, net) if stuck is None else Override(at, net, stuck) for at in cycles]
        else:
            for cell in self._cells(fault, fault.index):
                effects += [
                    RamFlip(at, *cell) if stuck is None else RamStuck(at, *cell, stuck) for at in cycles
                ]
        if not effects:
            raise BadInput(f"the design has no place for the fault {fault}")
        return Injection(tuple(effects), stop)

    def _nets(self, fault: Fault) -> list[int]:
        """Some bits of a signal may be flip-flops, and others nets of the logic."""
        stored = self._circuit.registers.get(fault.site, {})
        logic = self._circuit.wires.get(fault.site, {})
        signals = (
            [stored, logic] if fault.kind in STUCK_VALUES else [logic if fault.kind == "set" else stored]
        )
        if not all(any(bit in signal for signal in signals) for bit in (fault.bits[0], fault.bits[-1])):
            return []
        return [signal[bit] for signal in signals for bit in fault.bits if bit in signal]

    def _cells(self, fault: Fault, address: int) -> list[tuple[int, int, int]]:
        if fault.site not in self._memories or fault.kind == "set":
            return []
        number = self._memories[fault.site]
        memory = self._circuit.memories[number]
        words = range(address - memory.first_address, address - memory.first_address + fault.words)
        if words.start < 0 or words.stop > memory.words or fault.bits.stop > memory.width:
            return []
        return [(number, word, bit) for word in words for bit in fault.bits]

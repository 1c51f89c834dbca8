"""What a fault does to a device, in terms that every engine can carry out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hwres.device.bits import BitFault, apply_bit_fault
from hwres.device.sites import Site
from hwres.protocol.codes import encode
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Column, Mode

STUCK = (BitFault.STUCK0, BitFault.STUCK1)
_INTERMITTENT_RATE = 0.25  # of steps, as in the injector


class BitEdit(NamedTuple):
    """A fault in the `mask` bits of the code word at an address of the protocol."""

    column: int
    row: int
    mask: int
    kind: BitFault

    def applied(self, word: int, hardware: Hardware) -> int:
        return apply_bit_fault(word, self.kind, self.mask)


class ValueEdit(NamedTuple):
    """The `mask` bits of a word's data are held at those of `value`, under valid check bits."""

    column: int
    row: int
    mask: int
    value: int

    def applied(self, word: int, hardware: Hardware) -> int:
        return int(encode(hardware, self.column, word & ~self.mask | self.value & self.mask))


WordEdit = BitEdit | ValueEdit


class InjectorEntry(NamedTuple):
    """What the on-chip injector does to every word that is written to one state cell."""

    cell: int
    mode: Mode
    mask: int

    def code_word(self, hardware: Hardware) -> int:
        """As the injector's table holds it."""
        return int(encode(hardware, Column.FAULTS, self.mode << hardware.code_bits(Column.RAW) | self.mask))


class BitForce(NamedTuple):
    """A fault in one bit of the simulated RTL. All kinds but a flip last until the fault ends."""

    site: Site
    word: int
    bit: int
    kind: BitFault


class FaultEffect(NamedTuple):
    """`edits` and `entry` are the effect as the protocol can bring it about, and `forces` as a simulator can.

    A fault in the model has no `forces`, unless it names a cycle. A fault in the RTL has `edits` as well
    only if it comes between two steps, in a memory that the protocol reaches.
    """

    edits: tuple[WordEdit, ...] = ()
    entry: InjectorEntry | None = None
    forces: tuple[BitForce, ...] = ()
    cycle: int | None = None  # clock cycles after its step begins, or None for between two steps
    seed: int = 0  # of an intermittent fault's random numbers

    @property
    def bit_fault(self) -> BitFault | None:
        """The kind of its edits, if they are faults in bits."""
        return self.edits[0].kind if self.edits and isinstance(self.edits[0], BitEdit) else None

    @property
    def sticks_model_words(self) -> bool:
        """Whether bits of model memory are stuck, so that ECC scrubbing must not write them back."""
        return self.entry is None and self.bit_fault in STUCK

    def recurrences(self) -> Iterator[int]:
        """The steps from each upset of intermittent edits to the next. Other edits do not recur."""
        if self.bit_fault == BitFault.INTERMITTENT:
            rng = np.random.default_rng(self.seed)
            while True:
                yield int(rng.geometric(_INTERMITTENT_RATE))

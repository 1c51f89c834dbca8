"""The registers and memories of a simulated design, as sim/probe.h lists them."""

from dataclasses import dataclass
from typing import Self

from hwres.device.targets import check_below
from hwres.faults.spec import Fault


@dataclass(frozen=True)
class Site:
    """A register (one word) or a memory, by its name from `hwres_top` down."""

    number: int
    name: str
    width: int
    words: int
    memory: bool

    @classmethod
    def listed(cls, listing: bytes, prefix: str = "") -> list[Self]:
        """`prefix` is the path from `hwres_top` to the module that was simulated."""
        lines = (line.split() for line in listing.decode().splitlines())
        return [
            cls(number, prefix + name, int(width), int(words), memory == "1")
            for number, (name, width, words, memory) in enumerate(lines)
        ]

    def bits_of(self, fault: Fault, words: range | None = None) -> list[tuple[int, int]]:
        """The word and the bit of each place that a fault names here, in its own words unless given."""
        words = range(fault.index or 0, (fault.index or 0) + fault.words) if words is None else words
        check_below(fault, "word", words.stop - 1, self.words)
        check_below(fault, "bit", fault.bits.stop - 1, self.width)
        return [(word, bit) for word in words for bit in fault.bits]

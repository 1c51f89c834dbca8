"""The shapes of multi-bit upsets (MBUs): adjacent bits, adjacent words, and two copies of a register."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from hwres.campaign.groups import Group
from hwres.device.sites import Site
from hwres.faults.spec import Fault


class MbuShape(NamedTuple):
    """`words` are adjacent words of a memory, or copies of a register."""

    words: int
    bits: int


_TWO_BITS = MbuShape(words=1, bits=2)
# Each entry is as likely as the others.
_SHAPES = (
    *[_TWO_BITS] * 5,
    MbuShape(words=1, bits=3),
    *[MbuShape(words=2, bits=1)] * 3,
    MbuShape(words=2, bits=2),
)


def other_copies(sites: Iterable[Site]) -> dict[str, Site]:
    """For each copy of a protected register, by name, the next copy. A parity bit counts as a copy."""
    registers: dict[tuple[str, ...], list[Site]] = {}
    for site in sorted(sites, key=lambda site: site.name):
        if not site.memory:
            indices = re.findall(r"\[\d+\]", site.name)
            registers.setdefault((site.register, *indices), []).append(site)
    return {
        site.name: copies[(number + 1) % len(copies)]
        for copies in registers.values()
        if len(copies) > 1
        for number, site in enumerate(copies)
    }


def widened(flip: Fault, group: Group, other_copy: Site | None, shape_draw: float, copy_draw: float) -> Fault:
    """The MBU that includes the single `flip`. The draws are uniform random numbers below 1."""
    shape = _SHAPES[int(shape_draw * len(_SHAPES))]
    if other_copy and (shape.words > 1 or group.width == 1):
        bits = _adjacent(flip.bits.start, shape.bits, group.width)
        if other_copy.width == group.width:
            other_bits = bits
        else:
            # One of the two is a parity bit, which has no counterpart in the other.
            other_bits = _adjacent(int(copy_draw * other_copy.width), 1, other_copy.width)
        return replace(flip, bits=bits, also=(replace(flip, site=other_copy.name, bits=other_bits),))

    depth = group.site.words if group.site else 1
    if shape.words > depth:
        shape = _TWO_BITS
    bits = _adjacent(flip.bits.start, shape.bits, group.width)
    if shape.words == 1 or flip.index is None:
        return replace(flip, bits=bits)
    return replace(flip, bits=bits, index=_adjacent(flip.index, shape.words, depth).start, words=shape.words)


def _adjacent(first: int, count: int, size: int) -> range:
    """`count` adjacent places from `first` on, moved back or cut short so as to fit in `size`."""
    count = min(count, size)
    first = min(first, size - count)
    return range(first, first + count)

"""What a fault does to stored bits. Plain Python, which Numba kernels also compile."""

from enum import IntEnum


class BitFault(IntEnum):
    """The kinds of fault in a stored bit. In lower case, the names are those of a spec."""

    FLIP = 0  # an SEU: the bit inverts once
    STUCK0 = 1
    STUCK1 = 2
    INTERMITTENT = 3  # an SEU that recurs at random


def apply_bit_fault(word: int, kind: int, mask: int) -> int:
    """`word` after a `BitFault` has acted once on the bits of `mask`."""
    if kind == BitFault.STUCK0.value:
        return word & ~mask
    if kind == BitFault.STUCK1.value:
        return word | mask
    return word ^ mask

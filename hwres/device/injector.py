"""What the fault injector does to words, for Numba kernels. An `entry` is one of its table's, unchecked."""

from hwres.jit import inline, kernel
from hwres.model.arithmetic import Int
from hwres.protocol.table import Mode


@kernel
def spoilt(word: int, entry: int, noise: int, bits: int) -> int:
    """A word as `entry` lets it into a state cell."""
    mode, mask = entry >> bits & 7, entry & ((1 << bits) - 1)
    if mode == Mode.STUCK0.value:
        return word & ~mask
    if mode == Mode.STUCK1.value:
        return word | mask
    return word ^ mask if mode == Mode.INTERMITTENT.value and noise & 3 == 0 else word


@inline
def struck(result: Int, entry: Int, noise: Int, bits: Int) -> Int:
    """The word that is stored for a neuron's result, which `entry` may also replace."""
    if entry >> bits == Mode.FORCE.value:
        result = entry
    elif entry >> bits == Mode.BYZANTINE.value:
        result = entry ^ (noise << 16 | noise)
    return spoilt(result & ((1 << bits) - 1), entry, noise, bits)


@inline
def stirred(noise: Int) -> Int:
    """The noise register one step later."""
    noise ^= noise << 7 & 0xFFFF
    noise ^= noise >> 9
    return noise ^ noise << 8 & 0xFFFF

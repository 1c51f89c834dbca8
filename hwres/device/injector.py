"""The on-chip fault injector's logic, for Numba kernels.

An `entry` is a word of the injector's table, {mode, mask}, for a device with no check bits.
"""

from hwres.device.bits import BitFault, apply_bit_fault
from hwres.jit import inline, kernel
from hwres.model.arithmetic import Int
from hwres.protocol.table import Mode

_apply_bit_fault = inline(apply_bit_fault)


@kernel
def apply_cell_fault(word: int, entry: int, noise: int, bits: int) -> int:
    """The word that a state cell takes when `word` is written to it."""
    mode = entry >> bits & 7
    mask = entry & ((1 << bits) - 1)
    if mode == Mode.STUCK0.value:
        return _apply_bit_fault(word, BitFault.STUCK0.value, mask)
    if mode == Mode.STUCK1.value:
        return _apply_bit_fault(word, BitFault.STUCK1.value, mask)
    if mode == Mode.INTERMITTENT.value and noise & 3 == 0:
        return _apply_bit_fault(word, BitFault.FLIP.value, mask)
    return word


@inline
def apply_neuron_fault(result: Int, entry: Int, noise: Int, bits: Int) -> Int:
    """The word that is stored for a neuron's result, which `entry` may replace as well as corrupt."""
    if entry >> bits == Mode.FORCE.value:
        result = entry
    elif entry >> bits == Mode.BYZANTINE.value:
        result = entry ^ (noise << 16 | noise)
    return apply_cell_fault(result & ((1 << bits) - 1), entry, noise, bits)


@inline
def xorshift16(noise: Int) -> Int:
    """The injector's noise register one step later."""
    noise ^= noise << 7 & 0xFFFF
    noise ^= noise >> 9
    return noise ^ noise << 8 & 0xFFFF

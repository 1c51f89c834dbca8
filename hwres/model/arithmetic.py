"""The device's arithmetic on one neuron or output, for use inside Numba kernels.

The casts to 32 bits and the masks on shift counts change no value. They tell the compiler what it
cannot know, so that it puts eight neurons in a vector register.
"""

from typing import Any

import numpy as np

from hwres.arrays import Codes
from hwres.jit import inline

# Numba's integers: Python's inside a signature, NumPy's of any width in a kernel.
Int = Any


@inline
def rounded(value: Int, shift: Int) -> Int:
    """`value / 2^shift`, with ties rounded up."""
    return (value + (1 << ((shift - 1) & 31))) >> (shift & 31)


@inline
def saturated(value: Int, bits: Int) -> Int:
    """`value` held within [-ONE, ONE]."""
    one = (1 << ((bits - 1) & 31)) - 1
    return min(max(value, -one), one)


@inline
def argument(acc: Int, bits: Int) -> Int:
    """An exact sum of products as tanh's argument: state fraction bits, held inside (-8, 8)."""
    return np.int32(saturated(rounded(acc, bits - 3), bits + 3))


@inline
def segment(z: Int, bits: Int) -> Int:
    """Which of the table's segments an argument falls in."""
    return np.uint32(abs(z)) >> np.uint32((bits - 6) & 31)


@inline
def interpolated(z: Int, base: Int, slope: Int, bits: Int) -> Int:
    """tanh of an argument, given its segment's start and rise."""
    shift = (bits - 6) & 31
    along = np.int32(abs(z) & ((1 << shift) - 1))
    rise = np.uint32(slope * along + ((1 << shift) >> 1)) >> np.uint32(shift)
    size = min(np.int32(base + np.int32(rise)), np.int32((1 << ((bits - 1) & 31)) - 1))
    return np.int32(-size) if z < 0 else size


@inline
def leaked(target: Int, old: Int, leak: Int, bits: Int) -> Int:
    """The state after moving from `old` towards `target` at the leak rate."""
    move = np.int32(rounded(np.int32(leak) * np.int32(target - old), bits - 2))
    return np.int32(saturated(np.int32(old + move), bits))


@inline
def activate(acc: Int, old: Int, leak: Int, base: Codes, slope: Codes, bits: Int) -> Int:
    """A neuron's new state from its exact sum of products and its old state."""
    z = argument(acc, bits)
    k = segment(z, bits)
    return leaked(interpolated(z, base[k], slope[k], bits), old, leak, bits)


@inline
def read_out(acc: Int, bits: Int) -> Int:
    """An output from the exact sum of its readout products."""
    return saturated(rounded(acc, bits // 2 + bits - 1), bits)

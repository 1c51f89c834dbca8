"""Bytes as the levels of an 8N1 serial line, with one level for each clock cycle of a simulated chip."""

import numpy as np

from hwres.arrays import Octets
from hwres.jit import kernel

BITS_IN_A_BYTE = 10  # with the start bit and the stop bit


def line_levels(data: bytes, bit_cycles: float) -> Octets:
    framed = 1 << BITS_IN_A_BYTE - 1 | np.frombuffer(data, np.uint8).astype(np.int64) << 1
    bits = (framed[:, None] >> np.arange(BITS_IN_A_BYTE) & 1).astype(np.uint8).ravel()
    return np.repeat(bits, np.diff(np.ceil(np.arange(len(bits) + 1) * bit_cycles).astype(np.int64)))


def received(levels: Octets, bit_cycles: float) -> tuple[bytes, int]:
    """The bytes that have a good stop bit, and the cycle from which to go on once there are more levels.

    A byte begins with a falling edge, so none begins in the first cycle.
    """
    data = np.empty(int(len(levels) / bit_cycles) // (BITS_IN_A_BYTE - 1) + 1, np.uint8)
    count, resume = _receive(levels, bit_cycles, data)
    return data[:count].tobytes(), resume


@kernel
def _receive(levels: Octets, bit_cycles: float, data: Octets) -> tuple[int, int]:
    count = 0
    cycle = 1
    while cycle < len(levels):
        if levels[cycle - 1] > levels[cycle]:
            stop = cycle + int((BITS_IN_A_BYTE - 0.5) * bit_cycles)
            if stop >= len(levels):
                break
            if not levels[cycle + int(bit_cycles / 2)]:
                data[count] = 0
                for bit in range(8):
                    data[count] |= levels[cycle + int((bit + 1.5) * bit_cycles)] << bit
                count += levels[stop]
                cycle = stop
        cycle += 1
    return count, cycle - 1

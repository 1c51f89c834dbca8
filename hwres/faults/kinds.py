"""The kinds of fault. A new kind of neuron or weight fault is one more row in a table here."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from hwres.device.bits import BitFault
from hwres.protocol.table import Mode

if TYPE_CHECKING:
    from numpy.random import Generator

# These act on stored bits, and leave the check bits as they were.
BIT_KINDS = {kind.name.lower(): kind for kind in BitFault}
STUCK_VALUES = {"stuck0": 0, "stuck1": 1}

# From the word width and the fault's seed: the mode and the mask of the injector's entry for the cell.
NEURON_KINDS: dict[str, Callable[[int, int], tuple[Mode, int]]] = {
    "crash": lambda bits, seed: (Mode.FORCE, 0),
    "low": lambda bits, seed: (Mode.FORCE, 1 << (bits - 1)),
    "high": lambda bits, seed: (Mode.FORCE, (1 << (bits - 1)) - 1),
    "byzantine": lambda bits, seed: (Mode.BYZANTINE, seed % (1 << bits)),
}

# From the weight, as a signed integer, the fault's `deviation` and its random numbers: the weight that
# the device holds in its place. The lowering rounds and saturates it.
WEIGHT_KINDS: dict[str, Callable[[int, float, Generator], float]] = {
    "open": lambda weight, deviation, rng: 0,
    "noise": lambda weight, deviation, rng: weight * (1 + rng.normal(0, deviation)),
}

KINDS = (*BIT_KINDS, *NEURON_KINDS, *WEIGHT_KINDS)

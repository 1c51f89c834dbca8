"""The fixed-point formats of each word width, and the tanh table that every device shares."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module

import numpy as np
from numpy.typing import ArrayLike

from hwres.arrays import Codes, Flags, Floats, Wide
from hwres.errors import BadInput

WIDTHS = (12, 16, 18)
SEGMENTS = 256


@dataclass(frozen=True)
class Formats:
    """Where the binary point sits in each kind of word, for words of `bits` bits."""

    bits: int

    def __post_init__(self) -> None:
        if not isinstance(self.bits, int | np.integer) or self.bits not in WIDTHS:
            raise BadInput(f"bits must be 12, 16 or 18, not {self.bits!r}")

    @property
    def state_frac(self) -> int:
        """Fraction bits of states, inputs and outputs."""
        return self.bits - 1

    @property
    def one(self) -> int:
        """The largest state, and the constant input that biases multiply."""
        return (1 << self.state_frac) - 1

    @property
    def weight_frac(self) -> int:
        """Fraction bits of Win, W, Wback and the bias."""
        return self.bits - 3

    @property
    def leak_frac(self) -> int:
        return self.bits - 2

    @property
    def readout_bits(self) -> int:
        return 2 * self.bits - 1

    @property
    def readout_frac(self) -> int:
        return self.bits // 2 + self.state_frac

    @property
    def readout_limit(self) -> float:
        """The largest real value in Wout."""
        return ((1 << (self.readout_bits - 1)) - 1) / (1 << self.readout_frac)

    def readout_holds(self, weights: Floats) -> Flags:
        """For each output, whether Wout's format holds its real weights (features, outputs)."""
        return np.asarray(np.abs(weights).max(axis=0) < self.readout_limit)


def quantise(values: ArrayLike, bits: int, frac: int) -> Wide:
    """The codes of real `values` in a signed format of `bits` bits, `frac` of them fraction."""
    real = np.asarray(values, np.float64)
    if real.size == 0:
        return np.zeros(real.shape, np.int64)
    # fxpmath converts to int64 before it saturates.
    real = np.clip(real, -(2.0**bits), 2.0**bits)
    Fxp = import_module("fxpmath").Fxp
    fixed = Fxp(real, signed=True, n_word=bits, n_frac=frac, rounding="around", overflow="saturate")
    return np.asarray(fixed.val, np.int64)


def nearest(values: ArrayLike, bits: int, frac: int) -> Wide:
    """The same codes as `quantise`, for loops: fxpmath takes longer on a readout than fitting it does."""
    top = 1 << (bits - 1)
    return np.asarray(np.rint(np.asarray(values) * 2.0**frac).clip(-top, top - 1), np.int64)


@cache
def tanh_table(bits: int) -> tuple[Codes, Codes]:
    """The start and the rise of each of the 256 straight segments that follow tanh over [0, 8)."""
    formats = Formats(bits)
    knots = np.rint(np.tanh(np.arange(SEGMENTS + 1) / 32) * 2**formats.state_frac)
    codes = np.minimum(knots, formats.one).astype(np.int32)
    return codes[:-1].copy(), np.diff(codes)

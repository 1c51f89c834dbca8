"""Between the data's own units and the device's codes: scaling, causal smoothing and clipping."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hwres.arrays import Codes, Flags, Floats
from hwres.checks import table
from hwres.errors import BadInput
from hwres.jit import kernel

if TYPE_CHECKING:
    from hwres.model.model import Model


@dataclass(frozen=True, eq=False)
class Scaling:
    """Per column, `(value - centre) / span` is what the device sees. `mean` stands in for the unknown."""

    centre: Floats
    span: Floats
    mean: Floats

    @classmethod
    def of(cls, name: str, values: Floats, names: tuple[str, ...] = ()) -> Scaling:
        """Map each column's range to [-0.5, 0.5], which leaves as much again for later data."""
        low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        for column, (least, most) in enumerate(zip(low, high, strict=True)):
            label = f"{name} column {names[column]!r}" if names else f"{name} column {column}"
            if max(-least, most) > 1e150:
                raise BadInput(f"{label} holds values beyond 1e150, which cannot be scaled")
            if most - least < 1e-150:
                raise BadInput(f"{label} is constant ({least:g}), so nothing can be learnt from it")
        return cls((low + high) / 2, high - low, np.nanmean(values, axis=0))

    @classmethod
    def unit(cls, columns: int) -> Scaling:
        """Values are already fractions of full scale."""
        return cls(np.zeros(columns), np.ones(columns), np.zeros(columns))

    def joined(self, other: Scaling) -> Scaling:
        return Scaling(*np.hstack([self.stacked(), other.stacked()]))

    def stacked(self) -> Floats:
        return np.array([self.centre, self.span, self.mean], np.float64)

    def encode(self, values: Floats, bits: int) -> tuple[Codes, Flags]:
        """Codes (steps, columns), NaN taken as the mean, and which rows had a value clipped."""
        codes = np.empty(values.shape, np.int32)
        clipped = np.zeros(len(values), np.bool_)
        _quantise(_writable(values), self.stacked(), bits, codes, clipped)
        return codes, clipped

    def decode(self, codes: ArrayLike, bits: int) -> Floats:
        return np.asarray(codes, np.float64) * (self.span / (1 << (bits - 1))) + self.centre


class Encoder:
    """Encodes a stream in pieces of any size, giving the same codes as `Model.encode` on the whole.

    `history` is the last few input rows, all that smoothing remembers: save it and set it to resume.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._taps = smoothing_taps(model.smooth)
        self.history: Floats = np.full((len(self._taps) - 1, model.features), model.input_scaling.mean)

    def push(self, u: ArrayLike, measured: ArrayLike | None = None) -> tuple[Codes, Flags]:
        """The codes (steps, inputs) of the next rows, and which of them were clipped.

        `measured` is the target, already delayed; NaN or None means not known yet. A model with
        several input columns also takes one row as a 1-D array.
        """
        model = self.model
        values = _rows("u", model.by_name(u), model.features, gaps=False)
        if model.feedback == "measured" and measured is not None:
            fed = _rows("y", measured, model.outputs, gaps=True)
            if len(fed) != len(values):
                raise BadInput(f"u has {len(values)} rows and y has {len(fed)}")
        elif model.feedback == "measured":
            fed = np.full((len(values), model.outputs), np.nan)
        codes, clipped = model.input_scaling.encode(self._smoothed(values), model.bits)
        if model.feedback != "measured":
            return codes, clipped
        fed_codes, fed_clipped = model.output_scaling.encode(fed, model.bits)
        return np.hstack([codes, fed_codes]), clipped | fed_clipped

    def _smoothed(self, values: Floats) -> Floats:
        if len(self._taps) == 1:
            return values
        history = np.reshape(self.history, (len(self._taps) - 1, values.shape[1]))
        padded = np.concatenate([history, values])
        self.history = padded[len(values) :].copy()
        return _convolve(padded, self._taps)


def smoothing_taps(sigma: float) -> Floats:
    """The past half of a Gaussian of deviation `sigma` rows, newest row first, summing to 1."""
    if sigma < 0.125:
        return np.ones(1)
    taps = np.exp(-0.5 * (np.arange(math.ceil(4 * sigma) + 1) / sigma) ** 2)
    return np.asarray(taps / taps.sum())


def _rows(name: str, data: Any, columns: int, *, gaps: bool) -> Floats:
    if columns > 1 and np.shape(data) == (columns,):
        data = np.reshape(data, (1, columns))
    return table(name, [float(data)] if isinstance(data, Real) else data, columns, gaps=gaps)


def _writable(values: Floats) -> Floats:
    """Numba would compile a second kernel for a read-only array."""
    return values if values.flags.writeable and values.flags.c_contiguous else values.copy()


@kernel
def _convolve(padded: Floats, taps: Floats) -> Floats:
    # Every row is summed in the same order, so that how a stream is cut up cannot change a bit.
    past = len(taps) - 1
    smooth = np.zeros((len(padded) - past, padded.shape[1]))
    for t in range(len(smooth)):
        for column in range(padded.shape[1]):
            total = 0.0
            for age in range(len(taps)):
                total += taps[age] * padded[t + past - age, column]
            smooth[t, column] = total
    return smooth


@kernel
def _quantise(values: Floats, scaling: Floats, bits: int, codes: Codes, clipped: Flags) -> None:
    full = float(1 << (bits - 1))
    for t in range(len(values)):
        for column in range(values.shape[1]):
            value = scaling[2, column] if np.isnan(values[t, column]) else values[t, column]
            code = np.rint((value - scaling[0, column]) / scaling[1, column] * full)
            if not abs(code) < full:
                code = full - 1 if code > 0 else 1 - full
                clipped[t] = True
            codes[t, column] = code

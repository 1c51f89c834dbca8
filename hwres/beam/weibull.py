"""Fits sigma = saturation (1 - exp(-((x - onset) / width)^shape)) to counts, by maximum likelihood.

x is an LET or an energy. Counts are Poisson. With an uncertain fluence they are negative binomial, which
is a Poisson count whose mean has a gamma-distributed error.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from hwres.arrays import Floats
from hwres.records.statistics import CONFIDENCE, Estimate


class _FitParameter(IntEnum):
    """Places in a parameter vector. All but the onset are held as logarithms."""

    SATURATION = 0
    ONSET = 1
    WIDTH = 2
    SHAPE = 3


PARAMETERS = len(_FitParameter)
_SMALLEST_SHAPE = 0.2
_LARGEST_SHAPE = 10.0
_RANGE = 1000.0  # how far beyond the data the saturation and the width are looked for
_STRIDES = 2.0 ** np.arange(-7, 1)  # shares of the way to a bound at which a profile is tried
_NEGLIGIBLE_ERROR = 1e-5
_Z = float(special.ndtri((1 + CONFIDENCE) / 2))


@dataclass(frozen=True)
class WeibullFit:
    """Limits are from the profile likelihood. One that the data do not set is 0 or infinite."""

    saturation: Estimate
    onset: Estimate
    width: Estimate
    shape: Estimate
    deviance: float
    degrees_of_freedom: int
    p_value: float  # of the deviance; NaN with no degrees of freedom

    def at(self, x: ArrayLike) -> Floats:
        return _curve(x, self.saturation.value, self.onset.value, self.width.value, self.shape.value)


def fit(x: ArrayLike, events: ArrayLike, fluences: ArrayLike, fluence_error: float = 0.0) -> WeibullFit:
    """The curve through counts of events. Points with no events take part like any other.

    `fluence_error` is the relative uncertainty of each fluence, at 95% confidence. It may differ from point
    to point, which blurs every parameter. It may also be one error of calibration, which moves only the
    saturation. The limits hold in either case.
    """
    x, events, fluences = (np.asarray(each, np.float64) for each in (x, events, fluences))
    likelihood = _Likelihood(x, events, fluences, fluence_error / _Z)
    # Points that lie further from the curve than their errors explain widen its limits (the Birge ratio).
    freedom = likelihood.degrees_of_freedom
    dispersion = max(likelihood.deviance / freedom, 1.0) if freedom else 1.0
    saturation, onset, width, shape = (
        likelihood.estimate(parameter, dispersion) for parameter in _FitParameter
    )
    if fluence_error:
        counted = _Likelihood(x, events, fluences, 0.0, likelihood.best)
        calibrated = _widened(counted.estimate(_FitParameter.SATURATION), fluence_error)
        low = min(saturation.low, calibrated.low)
        high = max(saturation.high, calibrated.high)
        saturation = Estimate(saturation.value, low, high)
    return WeibullFit(
        saturation,
        onset,
        width,
        shape,
        likelihood.deviance,
        likelihood.degrees_of_freedom,
        likelihood.p_value,
    )


class _Likelihood:
    """The best parameters for some counts, and the profile likelihood round them.

    `scatter` is the relative standard deviation of each point's fluence.
    """

    def __init__(
        self, x: Floats, events: Floats, fluences: Floats, scatter: float, start: Floats | None = None
    ) -> None:
        self._x = x
        self._events = events
        self._fluences = fluences
        self._scatter = scatter if scatter > _NEGLIGIBLE_ERROR else 0.0
        top = float((events / fluences).max())
        first = float(x[events > 0].min())
        self._lowest = _vector(top / _RANGE, 0.0, first / _RANGE, _SMALLEST_SHAPE)
        self._highest = _vector(top * _RANGE, first, x.max() * _RANGE, _LARGEST_SHAPE)
        guesses = product([top], (0.1 * first, 0.8 * first), (first, x.max() / 2), (1.0, 3.0))
        starts = [_vector(*guess) for guess in guesses] if start is None else [start]
        self.deviance, self.best = min(map(self._minimise, starts), key=lambda found: found[0])
        self.degrees_of_freedom = len(x) - PARAMETERS

    @property
    def p_value(self) -> float:
        freedom = self.degrees_of_freedom
        return float(special.chdtrc(freedom, self.deviance)) if freedom else math.nan

    def estimate(self, parameter: _FitParameter, dispersion: float = 1.0) -> Estimate:
        allowed = self.deviance + dispersion * _Z**2
        low = self._limit(parameter, self._lowest[parameter], allowed)
        high = self._limit(parameter, self._highest[parameter], allowed)
        if parameter == _FitParameter.ONSET:
            return Estimate(
                float(self.best[parameter]), max(low, 0.0), min(high, float(self._highest[parameter]))
            )
        return Estimate(math.exp(self.best[parameter]), math.exp(low), math.exp(high))

    def _limit(self, parameter: _FitParameter, bound: float, allowed: float) -> float:
        """How far one parameter can go towards `bound`, the others refitted, within `allowed` deviance."""
        inside = self.best

        def fits(value: float) -> bool:
            """Starts from the last point that fitted, so as to stay in the same valley."""
            nonlocal inside
            start = inside.copy()
            start[parameter] = value
            deviance, point = self._minimise(start, held=parameter)
            if deviance <= allowed:
                inside = point
            return deviance <= allowed

        centre = self.best[parameter]
        for outside in centre + _STRIDES * (bound - centre):
            if not fits(outside):
                for _ in range(7):
                    middle = (inside[parameter] + outside) / 2
                    if not fits(middle):
                        outside = middle
                return float(outside)
        return math.copysign(math.inf, bound - centre)

    def _minimise(self, start: Floats, held: _FitParameter | None = None) -> tuple[float, Floats]:
        free = np.arange(PARAMETERS) != held
        point = start.copy()

        def residuals(values: Floats) -> Floats:
            point[free] = values
            return self._residuals(point)

        bounds = (self._lowest[free], self._highest[free])
        found = optimize.least_squares(residuals, start[free], bounds=bounds, ftol=1e-5)
        point[free] = found.x
        return 2 * float(found.cost), point

    def _residuals(self, point: Floats) -> Floats:
        """Their squares sum to the deviance."""
        saturation, _, width, shape = np.exp(point * (np.arange(PARAMETERS) != _FitParameter.ONSET))
        sigma = _curve(self._x, saturation, point[_FitParameter.ONSET], width, shape)
        mean = np.maximum(sigma * self._fluences, 1e-100)
        half_deviance = special.kl_div(self._events, mean)
        if self._scatter:
            gamma_shape = self._scatter**-2
            excess = self._events - mean
            half_deviance -= (self._events + gamma_shape) * np.log1p(excess / (mean + gamma_shape)) - excess
        return np.asarray(np.sign(self._events - mean) * np.sqrt(2 * np.maximum(half_deviance, 0)))


def _widened(estimate: Estimate, error: float) -> Estimate:
    """With a relative error added in quadrature, on a logarithmic scale."""
    down = math.log(estimate.value / estimate.low) if estimate.low else math.inf
    up = math.log(estimate.high / estimate.value)
    low = estimate.value * math.exp(-math.hypot(down, error))
    high = estimate.value * math.exp(math.hypot(up, error))
    return Estimate(estimate.value, low, high)


def _vector(saturation: float, onset: float, width: float, shape: float) -> Floats:
    return np.array([math.log(saturation), onset, math.log(width), math.log(shape)])


def _curve(x: ArrayLike, saturation: float, onset: float, width: float, shape: float) -> Floats:
    return np.asarray(-saturation * np.expm1(-((np.maximum(np.asarray(x) - onset, 0) / width) ** shape)))

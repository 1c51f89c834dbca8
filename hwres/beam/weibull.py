"""Fits sigma = saturation (1 - exp(-((LET - onset) / width)^shape)) to counts, by Poisson likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from hwres.arrays import Floats
from hwres.records.statistics import CONFIDENCE, Estimate

PARAMETERS = 4
_ONSET = 1  # its place among the parameters; the others are fitted as logarithms
_SHAPES = 0.2, 10.0
_RANGE = 1000.0  # how far beyond the data the saturation and the width are looked for
_STRIDES = 2.0 ** np.arange(-7, 1)  # shares of the way to a bound at which a profile is tried


@dataclass(frozen=True)
class Fit:
    """Limits are from the profile likelihood. One that the data do not set is 0 or infinite."""

    saturation: Estimate
    onset: Estimate
    width: Estimate
    shape: Estimate
    deviance: float
    degrees_of_freedom: int
    p_value: float  # of the deviance; NaN with no degrees of freedom

    def at(self, let: ArrayLike) -> Floats:
        return _curve(let, self.saturation.value, self.onset.value, self.width.value, self.shape.value)


def fit(lets: ArrayLike, events: ArrayLike, fluences: ArrayLike) -> Fit:
    """Points with no events take part like any other."""
    let, count, fluence = (np.asarray(each, np.float64) for each in (lets, events, fluences))
    top, first = float((count / fluence).max()), float(let[count > 0].min())
    low = np.array([math.log(top / _RANGE), 0, math.log(first / _RANGE), math.log(_SHAPES[0])])
    high = np.array([math.log(top * _RANGE), first, math.log(let.max() * _RANGE), math.log(_SHAPES[1])])

    def residuals(point: Floats) -> Floats:
        """Their squares sum to the deviance."""
        mean = np.maximum(_curve(let, *_natural(point)) * fluence, 1e-100)
        return np.asarray(np.sign(count - mean) * np.sqrt(2 * np.maximum(special.kl_div(count, mean), 0)))

    def best(start: Floats, held: int | None = None) -> tuple[float, Floats]:
        free, point = np.arange(PARAMETERS) != held, start.copy()

        def partial(values: Floats) -> Floats:
            point[free] = values
            return residuals(point)

        found = optimize.least_squares(partial, start[free], bounds=(low[free], high[free]), ftol=1e-5)
        point[free] = found.x
        return 2 * float(found.cost), point

    starts = product((0.1 * first, 0.8 * first), (first, let.max() / 2), (1.0, 3.0))
    deviance, centre = min(
        (best(np.array([math.log(top), onset, math.log(width), math.log(s)])) for onset, width, s in starts),
        key=lambda found: found[0],
    )
    allowed = deviance + float(special.chdtri(1, 1 - CONFIDENCE))
    lowest = np.array([_limit(best, centre, at, low[at], allowed) for at in range(PARAMETERS)])
    highest = np.array([_limit(best, centre, at, high[at], allowed) for at in range(PARAMETERS)])
    lowest[_ONSET], highest[_ONSET] = max(lowest[_ONSET], 0), min(highest[_ONSET], first)
    saturation, onset, width, shape = map(Estimate, _natural(centre), _natural(lowest), _natural(highest))
    freedom = len(let) - PARAMETERS
    p_value = float(special.chdtrc(freedom, deviance)) if freedom else math.nan
    return Fit(saturation, onset, width, shape, deviance, freedom, p_value)


def _limit(
    best: Callable[[Floats, int], tuple[float, Floats]], centre: Floats, at: int, bound: float, allowed: float
) -> float:
    """How far one parameter can go towards `bound`, the others refitted, before the deviance is too large."""
    inside = centre

    def excess(value: float) -> float:
        """Walks outwards from the last point that fitted, so as to stay in the same valley."""
        nonlocal inside
        deviance, point = best(np.where(np.arange(PARAMETERS) == at, value, inside), at)
        inside = point if deviance <= allowed else inside
        return deviance - allowed

    for outside in centre[at] + _STRIDES * (bound - centre[at]):
        if excess(outside) > 0:
            for _ in range(7):
                middle = (inside[at] + outside) / 2
                outside = middle if excess(middle) > 0 else outside
            return float(outside)
    return math.copysign(math.inf, bound - centre[at])


def _natural(point: Floats) -> list[float]:
    return [float(value) if at == _ONSET else math.exp(value) for at, value in enumerate(point)]


def _curve(let: ArrayLike, saturation: float, onset: float, width: float, shape: float) -> Floats:
    return np.asarray(-saturation * np.expm1(-((np.maximum(np.asarray(let) - onset, 0) / width) ** shape)))

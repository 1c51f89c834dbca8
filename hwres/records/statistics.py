"""Sample sizes and exact confidence limits for rates and for counts of events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A measured value and its two-sided confidence limits."""

    value: float
    low: float
    high: float

    def scaled(self, factor: float) -> "Estimate":
        """The same estimate in other units, such as events per unit of fluence."""
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


def sample_size(margin: float, population: float = math.inf, confidence: float = CONFIDENCE) -> int:
    """Faults to draw so that any rate is known to +-`margin` (Leveugle et al., DATE 2009).

    n = N / (1 + e^2 (N - 1) / (z^2 p (1 - p))), at the worst case p = 1/2.
    """
    z = float(special.ndtri((1 + confidence) / 2))
    unbounded = z**2 / (4 * margin**2)
    if math.isinf(population):
        return math.ceil(unbounded)
    return math.ceil(population / (1 + (population - 1) / unbounded))


def rate(hits: int, trials: int, confidence: float = CONFIDENCE) -> Estimate:
    """hits / trials with Clopper-Pearson limits; with no trials, the limits are 0 and 1."""
    tail = (1 - confidence) / 2
    low = special.betaincinv(hits, trials - hits + 1, tail) if hits else 0.0
    high = special.betaincinv(hits + 1, trials - hits, 1 - tail) if hits < trials else 1.0
    return Estimate(hits / trials if trials else 0.0, float(low), float(high))


def count(events: int, confidence: float = CONFIDENCE) -> Estimate:
    """A Poisson count with its chi-squared (Garwood) limits; no events give 0 to 3.69."""
    tail = (1 - confidence) / 2
    low = special.gammaincinv(events, tail) if events else 0.0
    return Estimate(float(events), float(low), float(special.gammaincinv(events + 1, 1 - tail)))


def weighted_rate(strata: Sequence[tuple[int, int, float]], confidence: float = CONFIDENCE) -> Estimate:
    """The rate over strata sampled apart, each given as (hits, trials, weight).

    Each stratum's limits are taken at a Bonferroni share of the confidence and then weighted,
    so the interval covers at least as often as stated.
    """
    total = sum(weight for _, _, weight in strata)
    each = 1 - (1 - confidence) / len(strata)
    parts = [rate(hits, trials, each).scaled(weight / total) for hits, trials, weight in strata]
    return Estimate(
        sum(part.value for part in parts),
        sum(part.low for part in parts),
        sum(part.high for part in parts),
    )

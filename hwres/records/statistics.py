"""Sample sizes and exact confidence limits for rates and for counts of events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scipy import special

CONFIDENCE = 0.95

HeadedRows = tuple[list[str], list[list[object]]]  # a table of results, for the terminal or a page


@dataclass(frozen=True)
class Estimate:
    """A measured value and its two-sided confidence limits."""

    value: float
    low: float
    high: float

    def scaled(self, factor: float) -> "Estimate":
        """The same estimate in other units, such as events per unit of fluence."""
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


class Sample(NamedTuple):
    """What was seen in one stratum, and the size of that stratum."""

    hits: int
    trials: int
    weight: float


def limits(estimate: Estimate) -> str:
    """A value and its limits, or the one limit that no events give."""
    value, low, high = (f"{each:.3g}" for each in (estimate.value, estimate.low, estimate.high))
    if estimate.value == 0:
        return "unknown" if math.isinf(estimate.high) else f"< {high}"
    return f"> {low}" if math.isinf(estimate.value) else f"{value} ({low} to {high})"


def sample_size(margin: float, population: float = math.inf, confidence: float = CONFIDENCE) -> int:
    """Faults to draw so that any rate is known to +-`margin` (Leveugle et al., DATE 2009).

    n = N / (1 + e^2 (N - 1) / (z^2 p (1 - p))), at the worst case p = 1/2.
    """
    z = float(special.ndtri((1 + confidence) / 2))
    unbounded = z**2 / (4 * margin**2)
    if math.isinf(population):
        return math.ceil(unbounded)
    return math.ceil(population / (1 + (population - 1) / unbounded))


def trials_to_show(limit: float, confidence: float = CONFIDENCE) -> int:
    """The fewest trials whose upper limit, with no hit among them, is at most `limit`."""
    tail = (1 - confidence) / 2
    return 1 if limit >= 1 else math.ceil(math.log(tail) / math.log1p(-max(limit, 1e-18)))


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


def weighted_rate(strata: Sequence[Sample], confidence: float = CONFIDENCE) -> Estimate:
    """The rate over strata that were sampled apart.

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


def weighted_share(hits: Sequence[int | None], strata: Sequence[Sample]) -> Estimate:
    """The share of all hits that belongs to one part of a design, which has `hits` in each stratum.

    `hits` is None for a stratum in which the part does not lie.
    The share is a / (a + b), for the weighted rates a of the part and b of the rest. Its limits combine
    theirs in quadrature on a logarithmic scale (Zou and Donner's method of variance estimates recovery).
    """
    pairs = list(zip(hits, strata, strict=True))
    own = [stratum._replace(hits=found) for found, stratum in pairs if found is not None]
    others = [stratum._replace(hits=stratum.hits - (found or 0)) for found, stratum in pairs]
    part = weighted_rate(own).scaled(sum(stratum.weight for stratum in own))
    rest = weighted_rate(others).scaled(sum(stratum.weight for stratum in others))
    if part.value and rest.value:
        down = math.hypot(math.log(part.value / part.low), math.log(rest.high / rest.value))
        up = math.hypot(math.log(part.high / part.value), math.log(rest.value / rest.low))
        low = part.value / (part.value + rest.value * math.exp(down))
        high = part.value / (part.value + rest.value * math.exp(-up))
    else:
        low = part.low / (part.low + rest.high)
        high = part.high / (part.high + rest.low)
    return Estimate(part.value / (part.value + rest.value), low, high)

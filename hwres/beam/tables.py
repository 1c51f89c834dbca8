"""Results as the rows of tables, for the terminal and the page alike."""

import math

from hwres.beam.analysis import Analysis, Point
from hwres.beam.runs import CLASSES
from hwres.beam.simulation import Outcome
from hwres.records.statistics import Estimate

Rows = tuple[list[str], list[list[object]]]  # a header, and the rows


def limits(estimate: Estimate) -> str:
    """A value and its limits, or the one limit that no events give."""
    value, low, high = (f"{each:.3g}" for each in (estimate.value, estimate.low, estimate.high))
    if estimate.value == 0:
        return "unknown" if math.isinf(estimate.high) else f"< {high}"
    return f"> {low}" if math.isinf(estimate.value) else f"{value} ({low} to {high})"


def availability(outcome: Outcome) -> str:
    """With enough places to show how it differs from 1, if a float has them."""
    down = outcome.unavailability
    share, sign = (down.value, "") if down.value else (down.high, "> ")
    if share < 1e-9:
        return f"{sign}1 - {share:.2g}"
    return f"{sign}{100 * (1 - share):.{max(-math.floor(math.log10(share)) - 1, 1)}f}%"


def rates(outcome: Outcome) -> Rows:
    return ["Event", "Count", "FIT", "Mean hours between"], [
        [name, rate.events, limits(rate.fit), limits(rate.hours_between)]
        for name, rate in outcome.rates.items()
    ]


def scaling(outcome: Outcome) -> str:
    return (
        f"{sum(outcome.upsets.values()):,} upsets in {outcome.steps:,} steps and {outcome.seconds:.3g} "
        f"simulated seconds. Accelerated {outcome.acceleration:.3g} times, they stand for "
        f"{outcome.equivalent_hours:.3g} hours."
    )


def unit(name: str) -> str:
    return "cm2/bit" if name == "memory" else "cm2"


def cross_sections(points: list[Point], name: str) -> Rows:
    return ["Run", "LET", "Fluence watched", "Events", f"Cross-section, {unit(name)}"], [
        [point.name, point.let or "-", f"{found.fluence:.3g}", found.events, limits(found.sigma)]
        for point in points
        for found in [point.cross_sections[name]]
    ]


def fits(analysis: Analysis) -> Rows:
    return ["Weibull fit", "Saturation", "Onset", "Width", "Shape", "Deviance", "p"], [
        [
            f"{name}, {unit(name)}",
            *map(limits, (fit.saturation, fit.onset, fit.width, fit.shape)),
            f"{fit.deviance:.3g} on {fit.degrees_of_freedom}",
            "-" if math.isnan(fit.p_value) else f"{fit.p_value:.2g}",
        ]
        for name, fit in analysis.weibull.items()
    ]


def title(name: str) -> str:
    return f"{name.capitalize()}: {CLASSES[name]}"

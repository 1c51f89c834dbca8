"""Results as the rows of tables, for the terminal and the page alike."""

import math
from collections.abc import Sequence

from hwres.beam.analysis import Analysis, Point, has_one_voltage
from hwres.beam.runs import CLASSES
from hwres.beam.simulation import Outcome
from hwres.records.statistics import HeadedRows, limits


def availability(outcome: Outcome) -> str:
    """With enough places to show how it differs from 1, if a float has them."""
    down = outcome.unavailability
    share = down.value or down.high
    sign = "" if down.value else "> "
    if share < 1e-9:
        return f"{sign}1 - {share:.2g}"
    places = max(-math.floor(math.log10(share)) - 1, 1)
    return f"{sign}{100 * (1 - share):.{places}f}%"


def rates(outcome: Outcome) -> HeadedRows:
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


def beam_settings(points: list[Point]) -> HeadedRows:
    """The columns that tell points apart: the LET, and whichever others some point needs."""
    columns: dict[str, Sequence[object]] = {"LET": [point.let for point in points]}
    if any(point.energy for point in points):
        columns["MeV"] = [point.energy for point in points]
    if any(point.angle for point in points):
        columns["Angle"] = [point.angle for point in points]
    if not has_one_voltage(points):
        columns["Voltage"] = [point.conditions.get("voltage") for point in points]
    rows = zip(*columns.values(), strict=True)
    return list(columns), [["-" if value is None else value for value in row] for row in rows]


def cross_sections(points: list[Point], name: str) -> HeadedRows:
    header, settings = beam_settings(points)
    rows = []
    for point, setting in zip(points, settings, strict=True):
        found = point.cross_sections[name]
        rows.append([point.name, *setting, f"{found.fluence:.3g}", found.events, limits(found.sigma)])
    return ["Run", *header, "Fluence watched", "Events", f"Cross-section, {unit(name)}"], rows


def fits(analysis: Analysis) -> HeadedRows:
    rows: list[list[object]] = [
        [
            f"{name}, {unit(name)}, against {axis}",
            *map(limits, (fit.saturation, fit.onset, fit.width, fit.shape)),
            f"{fit.deviance:.3g} on {fit.degrees_of_freedom}",
            "-" if math.isnan(fit.p_value) else f"{fit.p_value:.2g}",
        ]
        for axis, fitted in (("LET", analysis.weibull), ("MeV", analysis.weibull_energy))
        for name, fit in fitted.items()
    ]
    return ["Weibull fit", "Saturation", "Onset", "Width", "Shape", "Deviance", "p"], rows


def title(name: str) -> str:
    return f"{name.capitalize()}: {CLASSES[name]}"

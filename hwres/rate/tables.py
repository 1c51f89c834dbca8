"""Failure rates as the rows of tables, for the terminal and the page alike."""

import math
from collections.abc import Iterator, Sequence

from hwres.rate.failures import EVENTS, DesignRate
from hwres.records.statistics import Estimate, HeadedRows, limits


def side_by_side(rates: Sequence[DesignRate], days: float) -> HeadedRows:
    """A column for each design."""
    columns = [_column(rate, days) for rate in rates]
    labels = dict.fromkeys(label for column in columns for label in column)
    rows: list[list[object]] = [[label, *(column.get(label, "-") for column in columns)] for label in labels]
    return ["", *(rate.design for rate in rates)], rows


def sources(rate: DesignRate) -> HeadedRows:
    header = [
        "Source",
        "Bits in use",
        "Upsets a bit and day",
        "Faults tried",
        "Silent a day",
        "Detected a day",
    ]
    return header, [
        [
            each.source,
            each.bits,
            f"{each.per_bit_day.value:.3g}",
            each.faults,
            _shown(each.per_day["silent"]),
            _shown(each.per_day["detected"]),
        ]
        for each in rate.sources
    ]


def remarks(rate: DesignRate) -> Iterator[str]:
    if rate.missing:
        yield f"There is no total: {'; '.join(rate.missing)}."
    yield from rate.notes


def _column(rate: DesignRate, days: float) -> dict[str, str]:
    totals = rate.per_day
    column = {}
    for label, span in (("a day", 1), (f"in {days:g} days", days)):
        for event in EVENTS:
            column[f"{event.capitalize()} {label}"] = (
                _shown(totals[event].scaled(span)) if totals else "no total"
            )
    if totals:
        chance = math.exp(-days * totals["undetected"].high)
        column["Chance of none undetected"] = f"at least {chance:.4f}"
    return column | {name[0].upper() + name[1:]: f"{count:,}" for name, count in rate.cost.items()}


def _shown(events: Estimate) -> str:
    return limits(events) if events.high else "0"

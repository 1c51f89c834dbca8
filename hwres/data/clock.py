"""Finding a table's time column and reading it as seconds."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow.compute as pc

from hwres.arrays import Floats
from hwres.data import arrow, cells
from hwres.data.dates import read_dates, read_times_of_day
from hwres.data.table import Table
from hwres.errors import BadInput

_NAME = re.compile(r"(t|time|timestamp|date|datetime|step|seconds)([ _]?[\[(]?(s|ms|us|ns|sec|utc)[\])]?)?")
_TIME_OF_DAY = re.compile(cells.TIME_OF_DAY, re.IGNORECASE)
_DATE = re.compile(cells.DATE, re.IGNORECASE)


@dataclass(frozen=True)
class TimeColumn:
    """Each row's time: `values` as seconds since 1970 for dates, else in the column's own unit."""

    name: str
    columns: tuple[int, ...]
    values: Floats  # NaN where missing
    texts: arrow.Column
    format: str | None  # how to write a date as the file does; None for numbers
    notes: tuple[str, ...] = ()

    def write(self, value: float) -> str:
        """A time for a row that fills a gap, written as the file writes its own."""
        if self.format is None:
            return f"{value:.15g}"
        return datetime.fromtimestamp(round(value, 6), UTC).strftime(self.format)


def time_columns(table: Table) -> tuple[int, ...]:
    """The first column of dates and any separate time of day, or else a rising column named like a time."""
    dates: list[int] = []
    hours: list[int] = []
    counts: list[int] = []
    for index, name in enumerate(table.header.written):
        sample = table.sample(index)
        for pattern, found in ((_TIME_OF_DAY, hours), (_DATE, dates)):
            if 2 * sum(pattern.fullmatch(text) is not None for text in sample) > len(sample):
                found.append(index)
                break
        else:
            if (
                _NAME.fullmatch(cells.fold(name))
                and len(table.names) > 1
                and _is_monotonic(sample, table.decimal or ".")
            ):
                counts.append(index)
    if dates and hours and ":" not in table.sample(dates[0])[0]:
        return dates[0], hours[0]
    return tuple((dates or hours or counts)[:1])


def read_clock(table: Table, columns: tuple[int, ...]) -> TimeColumn:
    """The times in one column, or in a date's and a time of day's."""
    name = " ".join(table.names[index] for index in columns)
    texts = table.texts(columns[0])
    if table.is_numeric(columns[0]):
        return TimeColumn(name, columns, table.numbers(columns[0]), texts, None)
    present = ~np.any([table.absent(index) for index in columns], axis=0)
    if not present.any():
        raise BadInput(f"{table.source}: column {name!r} has no times")
    if len(columns) == 2:
        space = pc.replace_substring_regex(texts, "^.*$", " ", max_replacements=1)
        texts = pc.binary_join_element_wise(texts, table.texts(columns[1]), space)
    values = np.full(len(table), np.nan)
    written = arrow.select(texts, present)
    first = written[0].as_py()
    dates = read_times_of_day(written) if _TIME_OF_DAY.fullmatch(first) else read_dates(written)
    values[present] = dates.seconds
    if (unread := np.flatnonzero(present & np.isnan(values))).size:
        raise BadInput(
            f"{table.where(unread[0])}: cannot read {texts[unread[0]].as_py()[:40]!r} in column {name!r} "
            "as a date like the others; write dates as 2024-01-31 18:00:00"
        )
    note = f"{table.source}: read dates such as {first!r} {dates.guess} first, which spaces them most evenly"
    return TimeColumn(name, columns, values, texts, dates.format, (note,) if dates.guess else ())


def _is_monotonic(sample: list[str], decimal: str) -> bool:
    """Tells a time `t` from a temperature `T`."""
    steps = np.diff([value for text in sample if (value := cells.number(text, decimal)) is not None])
    return bool(steps.any() and max((steps >= 0).mean(), (steps <= 0).mean()) >= 0.95)

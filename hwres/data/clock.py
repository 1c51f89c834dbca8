"""Finding a table's time column and reading it as seconds."""

import re
import warnings
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hwres.data import arrow, cells
from hwres.data.table import Table
from hwres.errors import BadInput

_NAME = re.compile(r"(t|time|timestamp|date|datetime|step|seconds)([ _]?[\[(]?(s|ms|us|ns|sec|utc)[\])]?)?")
_TIME_OF_DAY = re.compile(cells.TIME_OF_DAY, re.IGNORECASE)
_DATE = re.compile(cells.DATE, re.IGNORECASE)
# Loggers' spellings of year-first dates and of times, rewritten as ISO 8601 has them.
_RESPELLINGS = (
    (r"^(\d{4})[./](\d\d)[./](\d\d)", r"\1-\2-\3"),
    (r"^(\d{4}-\d\d)$", r"\1-01"),
    (r"[ _T](\d\d)[-.:](\d\d)[-.:](\d\d)", r" \1:\2:\3"),
)


@dataclass(frozen=True)
class Clock:
    """Each row's time: `values` as seconds since 1970 for dates, else in the column's own unit."""

    name: str
    columns: tuple[int, ...]
    values: NDArray[np.float64]  # NaN where missing
    texts: arrow.Column
    format: str | None  # how to write a date as the file does; None for numbers
    notes: tuple[str, ...] = ()

    def write(self, value: float) -> str:
        """A time that the file does not have."""
        if self.format is None:
            return f"{value:.15g}"
        return datetime.fromtimestamp(round(value, 6), UTC).strftime(self.format)


def time_columns(table: Table) -> tuple[int, ...]:
    """The first column of dates, with the time of day if that stands apart; else a rising one named so."""
    dates, hours, counts = [], [], []
    for index, name in enumerate(table.header.written):
        sample = table.sample(index)
        for pattern, found in ((_TIME_OF_DAY, hours), (_DATE, dates)):
            if 2 * sum(pattern.fullmatch(text) is not None for text in sample) > len(sample):
                found.append(index)
                break
        else:
            if is_time_name(name) and len(table.names) > 1 and _is_monotonic(sample, table.decimal or "."):
                counts.append(index)
    if dates and hours and ":" not in table.sample(dates[0])[0]:
        return dates[0], hours[0]
    return tuple((dates or hours or counts)[:1])


def is_time_name(name: str) -> bool:
    """Whether a column of numbers with this name may be the time."""
    return _NAME.fullmatch(cells.fold(name)) is not None


def read_clock(table: Table, columns: tuple[int, ...]) -> Clock:
    """The times in one column, or in a date's and a time of day's."""
    name = " ".join(table.names[index] for index in columns)
    texts = table.texts(columns[0])
    if table.is_numeric(columns[0]):
        return Clock(name, columns, table.numbers(columns[0]), texts, None)
    present = ~np.any([table.absent(index) for index in columns], axis=0)
    if len(columns) == 2:
        space = pc.replace_substring_regex(texts, "^.*$", " ", max_replacements=1)
        texts = pc.binary_join_element_wise(texts, table.texts(columns[1]), space)
    values = np.full(len(table), np.nan)
    values[present], form, notes = _read_dates(table, name, arrow.select(texts, present), present)
    return Clock(name, columns, values, texts, form, notes)


def _is_monotonic(sample: list[str], decimal: str) -> bool:
    """Tells a time `t` from a temperature `T`."""
    steps = np.diff([value for text in sample if (value := cells.number(text, decimal)) is not None])
    return steps.any() and max((steps >= 0).mean(), (steps <= 0).mean()) >= 0.95


def _read_dates(
    table: Table, name: str, texts: arrow.Column, present: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], str, tuple[str, ...]]:
    first = texts[0].as_py()
    if _TIME_OF_DAY.fullmatch(first):
        dated = pc.replace_substring_regex(texts, r"^(\d:)", r"0\1")
        dated = pc.replace_substring_regex(dated, "^(.)", r"1970-01-01 \1")
        seconds, _, notes = _read_dates(table, name, dated, present)
        days = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -43200)  # midnights passed
        return seconds + 86400 * days, "%H:%M:%S.%f" if (seconds % 1).any() else "%H:%M:%S", notes
    if (seconds := _iso_seconds(texts)) is None:
        for pattern, replacement in _RESPELLINGS:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        if (seconds := _iso_seconds(texts)) is None:
            return _read_local_dates(table, name, texts, present)
    fields = iter(["%Y", "%m", "%d", "%H", "%M", "%S", "%f"])
    local = re.sub(r"(?<=:\d\d)(\.\d+)?(Z|[-+][\d:]+)$", r"\1", first)
    form = re.sub(r"\d+", lambda _: next(fields, ""), local) + "Z" * (local != first)
    return seconds, form, ()


def _iso_seconds(texts: arrow.Column) -> NDArray[np.float64] | None:
    for kind, per_second in ((pa.timestamp("us"), 1e6), (pa.timestamp("ns"), 1e9)):
        for zone in (None, "UTC"):
            try:
                for part in (texts[:1], texts):  # Arrow is slow to fail on a whole column
                    moments = part.cast(pa.timestamp(kind.unit, zone))
            except pa.ArrowInvalid:
                continue
            return arrow.floats(moments.cast(pa.int64())) / per_second
    return None


def _read_local_dates(
    table: Table, name: str, texts: arrow.Column, present: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], str, tuple[str, ...]]:
    """Dates such as 01/02/2024, in the order of day and month that fits all rows and spaces them evenly."""
    import pandas
    from pandas.tseries.api import guess_datetime_format

    first, series, readings = texts[0].as_py(), texts.to_pandas(), {}
    with warnings.catch_warnings(action="ignore"):
        for day_first in (False, True):
            year_first = re.match(r"\d{4}", first) is not None
            form = guess_datetime_format(first, dayfirst=day_first and not year_first) or "mixed"
            form = "ISO8601" if form.startswith("%Y-%m-%d") and "%p" not in form else form
            moments = pandas.to_datetime(series, format=form, dayfirst=day_first, errors="coerce", utc=True)
            seconds = (moments - pandas.Timestamp(0, tz="UTC")).dt.total_seconds()
            readings[form, day_first] = seconds.to_numpy()

    def unevenness(reading: tuple[str, bool]) -> tuple[int, float]:
        steps = np.abs(np.diff(readings[reading]))
        steps = steps[steps > 0]
        spread = float(steps.max() / np.median(steps)) if steps.size else 1.0
        return int(np.isnan(readings[reading]).sum()), spread

    best, other = sorted(readings, key=unevenness)
    if (unread := np.flatnonzero(np.isnan(readings[best]))).size:
        raise BadInput(
            f"{table.where(np.flatnonzero(present)[unread[0]])}: {texts[unread[0]].as_py()[:40]!r} in column "
            f"{name!r} is not a date like the others; write dates as 2024-01-31 18:00:00"
        )
    notes = []
    if np.isfinite(readings[other]).all() and (readings[other] != readings[best]).any():
        order = "day" if best[1] else "month"
        notes.append(f"{table.source}: read dates such as {first!r} {order} first, which spaces them best")
    return readings[best], best[0] if "%" in best[0] else "%Y-%m-%d %H:%M:%S", tuple(notes)

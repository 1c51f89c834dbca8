"""Any table as cases: one column to forecast from the others."""

import re
from collections.abc import Sequence

import numpy as np

from hwres.arrays import Floats, Wide
from hwres.data.clock import read_clock, time_columns
from hwres.data.grid import count
from hwres.data.table import Table
from hwres.errors import BadInput
from hwres.forecast.cases import Cases, Labels
from hwres.forecast.history import WINDOW, PastValues

_PAST = ("(last value)", "(value before)", "(running median)")
_IDENTIFIER = re.compile(r"(.*[\W_])?(id|ID|Id)|.*[a-z](ID|Id)")


def table_cases(
    table: Table, target: str | None, inputs: Sequence[str] = (), *, scored: bool = True
) -> Cases:
    """A table's cases, in order of time if it has one. Unless `scored`, the target's column may be absent."""
    header = table.header
    if target is None:
        raise BadInput(
            f"name the column of {table.source} to forecast with --target: {', '.join(table.names[:30])}"
        )
    absent = not scored and header.find(target) is None and target not in table.names
    column = None if absent else header.index(target)
    time = tuple(index for index in time_columns(table) if index != column)
    others = [index for index in header.data_columns if index not in (column, *time)]
    sources = header.indices(inputs) if inputs else others
    if column in sources:
        raise BadInput(f"the target {target!r} cannot also be an input")
    values = np.full(len(table), np.nan) if column is None else table.numbers(column)
    rows = np.arange(len(table))
    moments = None
    notes = list(table.notes)
    if time:
        moments = read_clock(table, time).values
        if (undated := np.flatnonzero(np.isnan(moments))).size:
            notes.append(f"{table.where(undated[0])}: left out {count(undated.size, 'row')} with no time")
        rows = np.argsort(moments, kind="stable")[: len(table) - undated.size]
        moments = moments[rows]
    values = values[rows]
    numbers, labels = features_of(table, sources, rows)
    rival = peers = None
    # Always there, so that a forecaster fitted to dated rows also takes undated ones.
    past = dict.fromkeys(_PAST, np.full(len(rows), np.nan))
    if moments is not None:
        history = PastValues(np.zeros_like(rows), moments, moments, values)
        rival = history.median(WINDOW)
        past = dict(zip(_PAST, (history.last(), history.last(2), rival), strict=True))
    elif few := [label for label in labels.values() if len(label.levels) * 5 <= len(rows)]:
        peers = few[0]
    return Cases(
        table.source,
        "table",
        target if column is None else table.names[column],
        values,
        numbers | past,
        labels,
        {table.place: table.lines[rows]},
        inputs=tuple(table.names[index] for index in sources),
        optional=_PAST,
        time=moments,
        known=moments,
        rival=rival,
        peers=peers,
        notes=tuple(notes),
    )


def features_of(
    table: Table, columns: Sequence[int], rows: Wide
) -> tuple[dict[str, Floats], dict[str, Labels]]:
    """Columns of numbers and columns of names. A number in a column such as `device_id` is a name."""
    numbers, labels = {}, {}
    for column in columns:
        name = table.names[column]
        if table.is_numeric(column) and not _IDENTIFIER.fullmatch(name):
            numbers[name] = table.numbers(column)[rows]
        else:
            labels[name] = labels_of(table, column, rows)
    return numbers, labels


def labels_of(table: Table, column: int, rows: Wide) -> Labels:
    """A column as names, with "" for every kind of missing value."""
    levels, codes = table.labels(column)
    return Labels([*levels, ""], codes[rows] % (len(levels) + 1))

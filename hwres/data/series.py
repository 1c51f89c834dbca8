"""A table's columns as the aligned arrays that a model is trained or run on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hwres import checks
from hwres.arrays import Array, Flags, Floats, Wide, spans
from hwres.data.arrow import from_numpy
from hwres.data.cells import NO_LABEL
from hwres.data.clock import TimeColumn, read_clock, time_columns
from hwres.data.columns import Columns
from hwres.data.grid import count, lay_out
from hwres.data.reader import Markers, Source, is_task, markers, read_table
from hwres.data.table import MAX_ROWS, Table
from hwres.errors import BadInput

Names = str | Sequence[str] | None

MAX_CLASSES = 64
_MOST_NOTES = 20  # Hundreds of recordings may each have a gap.
_NINES = {float(f"{sign}9{'9' * n}.{'9' * m}") for sign in ("-", "9") for n in range(1, 7) for m in range(4)}


@dataclass(frozen=True)
class Series:
    """Recordings, end to end. Row t of `y` is the target for row t of `u`: its recording's row t + horizon.

    `u` is (steps, inputs) and finite. `y` is (steps, outputs), NaN where the value was missing or lies past
    the end, and None if the data has no target. `last` is the newest target known at each step.
    `time` has each step's time as the file writes it. `notes` tell the user what was done to the data.
    """

    u: Floats
    y: Floats | None  # for labels, 1 in the column of their class and 0 in the others
    time: Sequence[str] | None
    time_name: str | None
    columns: Columns
    notes: tuple[str, ...] = ()
    last: Floats | None = None
    filled: Flags | None = None  # steps with an input taken from an earlier row: a gap, or a missing value
    starts: Wide = field(default_factory=lambda: np.zeros(1, np.int64))  # each recording's first step
    recordings: tuple[str, ...] = ()  # their names, if there is a group column
    labels: Array | None = None  # the label that is each step's target, as text or None

    def __len__(self) -> int:
        return len(self.u)

    @property
    def spans(self) -> list[slice]:
        """The steps of each recording."""
        return spans(self.starts, len(self))


def read_series(
    data: Source,
    target: Names = None,
    inputs: Names = None,
    horizon: int | None = None,
    missing: Markers = None,
    *,
    group: str | None = None,
    classify: bool | None = None,
    decimal: str | None = None,
    check: bool = True,
    seed: int = 0,
) -> Series:
    """Data to train on. The target defaults to the only number, and is predicted a row ahead from its past.

    A target of words, or any with `classify`, is a label: by default that of its own row, from all numbers.
    """
    table = read_table(data, missing, decimal=decimal, seed=seed)
    if is_task(data) and not target:
        target = "y"
        inputs = inputs or table.names[0]
    header = table.header.preferring([*markers(target), *markers(inputs), *markers(group)])
    table = replace(table, header=header)
    by = None if group is None else header.index(group)
    time = _recordings(table, by)[1]
    numeric = _numeric(table, (*time, by))
    targets = header.indices(markers(target)) or [_only_number(table, numeric)]
    classes = _classes(table, targets, classify)
    others = [index for index in numeric if index not in targets]
    sources = header.indices(markers(inputs)) or (others if classes and others else targets)
    horizon = checks.whole("horizon", (0 if classes else 1) if horizon is None else horizon, 0, MAX_ROWS)
    if (horizon == 0 or classes) and set(sources) & set(targets):
        raise BadInput(f"{table.source}: the target would be its own input; name other columns with --inputs")
    columns = Columns(
        inputs=tuple(table.names[index] for index in sources),
        target=tuple(table.names[index] for index in targets),
        horizon=horizon,
        missing=table.missing,
        header=table.names,
        time=tuple(table.names[index] for index in time if index not in targets),
        named=header.named and not is_task(data),
        group=None if by is None else table.names[by],
        decimal=decimal,
        classes=classes,
    )
    series = _assemble(table, columns, (sources, targets))
    return trainable(series, table.source) if check else series


def trainable(series: Series, source: str) -> Series:
    """The series, unless it is too short, or a column is constant or has a stray value such as -9999."""
    columns = series.columns
    if series.y is None or len(series) < columns.horizon + 2:
        raise BadInput(f"{source} has {count(len(series), 'row')}: too few at horizon {columns.horizon}")
    measured = [*series.u.T, *([] if columns.classes else series.y.T)]
    for name, column in zip(columns.inputs + columns.target, measured, strict=False):
        values = column[np.isfinite(column)]
        if values.size and values.min() == values.max():
            raise BadInput(f"{source}: column {name!r} is constant, always {values[0]:g}")
        for stray in _NINES.intersection([values.min(), values.max()] if values.size else []):
            rest = values[values != stray]
            if 0 < 3 * np.ptp(rest) < abs(rest - stray).min():
                raise BadInput(f"{source}: {name!r} has a stray {stray:.12g}; use --missing {stray:.12g}")
    return series


def series_for(
    data: Source, columns: Columns, missing: Markers = None, *, decimal: str | None = None, seed: int = 0
) -> Series:
    """Data to run a model on, read as its training data was. `columns` is `Columns.of(model)`."""
    table = read_table(data, (*columns.missing, *markers(missing)), decimal=decimal, seed=seed)
    return _assemble(replace(table, decimal=table.decimal or columns.decimal), columns)


def fill_forward(values: Floats, first: Wide | int = 0) -> Floats:
    """Each NaN replaced by the last value above it in its column, looking no further up than row `first`."""
    known = np.where(np.isnan(values), np.reshape(first, (-1, 1)), np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(known, axis=0), axis=0)


def _recordings(table: Table, group: int | None) -> tuple[dict[str, Wide], tuple[int, ...]]:
    """The rows of each recording by name, and the time columns, as the longest recording shows them."""
    if group is None:
        return {"": np.arange(len(table))}, time_columns(table)
    names, codes = table.labels(group, NO_LABEL)
    if codes.min() < 0:
        raise BadInput(f"{table.where(int(codes.argmin()))}: the group {table.names[group]!r} is missing")
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    longest = max(rows, key=len)
    cells = tuple(column.take(from_numpy(longest)) for column in table.cells)
    time = time_columns(replace(table, cells=cells, lines=table.lines[longest]))
    return dict(zip(names, rows, strict=True)), tuple(index for index in time if index != group)


def _numeric(table: Table, others: tuple[int | None, ...]) -> list[int]:
    """The columns of numbers, without `others`."""
    return [at for at in table.header.data_columns if at not in others and table.is_numeric(at)]


def _only_number(table: Table, numeric: list[int]) -> int:
    if len(numeric) == 1:
        return numeric[0]
    choices = ", ".join(table.names[index] for index in numeric[:30]) + (", ..." if numeric[30:] else "")
    advice = f"; choose with --target: {choices}" if numeric else " to predict"
    flaw = f" ({table.header.flaw})" if table.header.flaw else ""
    raise BadInput(f"{table.source} has {len(numeric) or 'no'} numeric columns{advice}{flaw}")


def _classes(table: Table, targets: list[int], classify: bool | None) -> tuple[str, ...]:
    """The target's labels, or none if it is a number. A cell such as `12 V` is a flawed number."""
    if classify is None:
        worded = [not re.match(r"[-+(]?\.?\d", text) for text in table.sample(targets[0])]
        classify = bool(worded) and all(worded) and not table.is_numeric(targets[0])
    labels = table.labels(targets[0], NO_LABEL)[0] if classify else []
    if classify and (len(targets) > 1 or not 0 < len(labels) <= MAX_CLASSES):
        found = f"column {table.names[targets[0]]!r} has {count(len(labels), 'label')}"
        raise BadInput(f"{table.source}: {found}; a classifier has one target, of up to {MAX_CLASSES} labels")
    return tuple(sorted(labels))


def _assemble(table: Table, columns: Columns, places: tuple[list[int], list[int]] | None = None) -> Series:
    by = columns.find(table.header, columns.group)
    recordings, time = _recordings(table, by)
    sources, targets = places or columns.locate(table.header, _numeric(table, (*time, by)))
    time = tuple(index for index in time if index not in targets)
    clock = read_clock(table, time) if time else None
    notes = [*table.notes, *(clock.notes if clock else ())]
    numbers = {at: table.numbers(at) for at in dict.fromkeys(sources + ([] if columns.classes else targets))}
    if columns.classes and targets:  # A label stands among the numbers as its place in `texts`.
        texts, codes = table.labels(targets[0], NO_LABEL)
        numbers[targets[0]] = np.where(codes < 0, np.nan, codes)
    for index, values in numbers.items():
        label = f"column {table.names[index]!r}"
        absent = np.flatnonzero(np.isnan(values))
        if absent.size == len(values) and index in sources:
            raise BadInput(f"{table.source}: {label} has no values")
        if absent.size:
            effect = "filled from earlier rows" if index in sources else "not scored"
            such = count(absent.size, "such value")
            notes.append(f"{table.where(absent[0])}: {label} is missing; {such} {effect}")
    values = np.column_stack([numbers[index] for index in sources + targets])
    grids = [lay_out(table, clock, rows, values, notes) for rows in recordings.values()]
    rows, times = map(np.concatenate, zip(*grids, strict=True))
    recording: Array = np.repeat(np.arange(len(grids)), [len(steps) for steps, _ in grids])
    given = np.where(rows[:, None] < 0, np.nan, values.take(rows, axis=0))
    held = fill_forward(given, np.searchsorted(recording, recording)) if np.isnan(given).any() else given
    inputs = len(sources)
    if not (kept := ~np.isnan(held[:, :inputs]).any(axis=1)).all():
        notes.append(f"{table.source}: left out {count((~kept).sum(), 'first row')}, with no input")
        rows, times, recording, given, held = (each[kept] for each in (rows, times, recording, given, held))
    y = _shifted(given[:, inputs:], columns.horizon, recording)
    # At horizon 0 a row's own target is the answer, so the newest known one is in the row before.
    last = _shifted(held[:, inputs:], -1 if columns.horizon == 0 else 0, recording)
    labels = None
    if columns.classes and targets:
        choices = [*texts, None]
        chosen = [np.nan_to_num(each[:, 0], nan=-1).astype(int) for each in (y, last)]
        y, last = np.array([columns.one_hot(label) for label in choices])[chosen]
        labels = np.array(choices, object)[chosen[0]]
    starts = np.flatnonzero(np.diff(recording, prepend=-1))
    return Series(
        u=np.ascontiguousarray(held[:, :inputs]),
        y=y if targets else None,
        time=_Times(clock, rows, times) if clock else None,
        time_name=clock.name if clock else None,
        columns=columns,
        notes=tuple(dict.fromkeys(notes))[:_MOST_NOTES],
        last=last if targets else None,
        filled=np.asarray(np.isnan(given[:, :inputs]).any(axis=1)),
        starts=starts,
        recordings=tuple(filter(None, np.array(list(recordings), object)[recording[starts]])),
        labels=labels,
    )


def _shifted(values: Floats, ahead: int, recording: Wide) -> Floats:
    """Row t holds row t + ahead of the same recording, or NaN."""
    inside = np.roll(recording, -ahead) == recording
    inside[slice(-ahead, None) if ahead > 0 else slice(-ahead)] = False  # These rows came round the end.
    return np.where(inside[:, None], np.roll(values, -ahead, axis=0), np.nan)


@dataclass(frozen=True)
class _Times(Sequence[str]):
    """Steps' times as text, made on demand, since training never looks at them."""

    clock: TimeColumn
    rows: Wide  # -1 in a gap
    times: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, steps: int | slice) -> Any:
        rows = np.atleast_1d(self.rows[steps])
        times = np.atleast_1d(self.times[steps])
        texts = self.clock.texts.take(from_numpy(np.maximum(rows, 0))).to_pylist()
        for gap in np.flatnonzero(rows < 0):
            texts[gap] = self.clock.write(times[gap])
        return texts if isinstance(steps, slice) else texts[0]

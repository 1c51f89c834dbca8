"""A table's columns as the aligned arrays that a model is trained or run on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from hwres import checks
from hwres.arrays import Flags, Floats
from hwres.data.arrow import from_numpy
from hwres.data.clock import TimeColumn, read_clock, time_columns
from hwres.data.columns import Columns
from hwres.data.grid import Grid, count, lay_out
from hwres.data.reader import Markers, Source, is_task, markers, read_table
from hwres.data.table import MAX_ROWS, Table
from hwres.errors import BadInput

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Series:
    """Row t of `y` is the target for row t of `u`: the file's row t + horizon.

    `u` is (steps, inputs) and finite. `y` is (steps, outputs), NaN where the value was missing or lies past
    the end, and None if the data has no target. `last` is the newest target known at each step.
    `time` has each step's time as the file writes it. `notes` tell the user what was done to the data.
    """

    u: Floats
    y: Floats | None
    time: Sequence[str] | None
    time_name: str | None
    columns: Columns
    notes: tuple[str, ...] = ()
    last: Floats | None = None
    filled: Flags | None = None  # steps with an input taken from an earlier row: a gap, or a missing value

    def __len__(self) -> int:
        return len(self.u)


def read_series(
    data: Source,
    target: Names = None,
    inputs: Names = None,
    horizon: int = 1,
    missing: Markers = None,
    *,
    seed: int = 0,
) -> Series:
    """Data to train on. The inputs default to the target's own past, and the target to the only number."""
    checks.whole("horizon", horizon, 0, MAX_ROWS)
    table = read_table(data, missing, seed=seed)
    header = table.header
    time = time_columns(table)
    if is_task(data) and not target:
        target = "y"
        inputs = inputs or table.names[0]
    targets = header.indices(target) if target else [_only_number(table, time)]
    sources = header.indices(inputs) if inputs else targets
    if horizon == 0 and set(sources) & set(targets):
        raise BadInput("at horizon 0 the target would be its own input; name other columns with --inputs")
    time = tuple(index for index in time if index not in targets)
    columns = Columns(
        inputs=tuple(table.names[index] for index in sources),
        target=tuple(table.names[index] for index in targets),
        horizon=horizon,
        missing=table.missing,
        header=table.names,
        time=tuple(table.names[index] for index in time),
        named=header.named and not is_task(data),
    )
    series = _assemble(table, columns, sources, targets, time)
    assert series.y is not None
    if len(series) < horizon + 2:
        raise BadInput(f"{table.source} has {count(len(series), 'row')}: too few at horizon {horizon}")
    for name, values in zip(columns.inputs + columns.target, [*series.u.T, *series.y.T], strict=True):
        if (known := values[np.isfinite(values)]).size and known.min() == known.max():
            raise BadInput(f"{table.source}: column {name!r} is constant, always {known[0]:g}")
    return series


def series_for(
    data: Source,
    columns: Columns | Mapping[str, Any] | None,
    missing: Markers = None,
    *,
    target: Names = None,
    inputs: Names = None,
    seed: int = 0,
) -> Series:
    """Data to run a model on, read as its training data was. `columns` is best `Columns.of(model)`.

    None stands for a model of one input and one output. `target` and `inputs` name other columns.
    """
    if not isinstance(columns, Columns):
        columns = Columns.unnamed() if columns is None else Columns.from_dict(columns)
    table = read_table(data, (*columns.missing, *markers(missing)), seed=seed)
    time = time_columns(table)
    if inputs or target:
        targets = table.header.indices(target) if target else []
        sources = table.header.indices(inputs) if inputs else targets
        if len(sources) != len(columns.inputs) or len(targets) not in (0, len(columns.target)):
            raise BadInput(
                f"the model takes {count(len(columns.inputs), 'input')} and "
                f"{count(len(columns.target), 'target')}"
            )
    else:
        sources, targets = columns.locate(table.header, _numeric(table, time))
    return _assemble(table, columns, sources, targets, tuple(i for i in time if i not in targets))


def fill_forward(values: Floats) -> Floats:
    """Each NaN replaced by the last value above it in its column, if there is one."""
    known = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(known, axis=0), axis=0)


def _numeric(table: Table, time: tuple[int, ...]) -> list[int]:
    """The columns of numbers, without the time and the unnamed row numbers that pandas writes first."""
    index = [0] if table.header.named and not table.header.written[0] else []
    return [at for at in range(len(table.names)) if at not in (*time, *index) and table.is_numeric(at)]


def _only_number(table: Table, time: tuple[int, ...]) -> int:
    numeric = _numeric(table, time)
    if len(numeric) == 1:
        return numeric[0]
    if not numeric:
        raise BadInput(f"{table.source} has no column of numbers to predict")
    choices = ", ".join(table.names[index] for index in numeric[:30]) + (", ..." if numeric[30:] else "")
    flaw = f" ({table.header.flaw})" if table.header.flaw else ""
    raise BadInput(
        f"{table.source} has {len(numeric)} numeric columns; choose with --target: {choices}{flaw}"
    )


def _assemble(
    table: Table, columns: Columns, sources: list[int], targets: list[int], time: tuple[int, ...]
) -> Series:
    clock = read_clock(table, time) if time else None
    grid = lay_out(table, clock)
    notes = [*table.notes, *grid.notes]
    stepped = {}
    for index in dict.fromkeys(sources + targets):
        values = table.numbers(index)
        absent = np.flatnonzero(np.isnan(values))
        label = f"column {table.names[index]!r}"
        if absent.size == len(values) and index in sources:
            raise BadInput(f"{table.source}: {label} has no values")
        if absent.size:
            effects = []
            if index in sources:
                effects.append("filled from earlier rows")
            if index in targets:
                effects.append("not scored")
            notes.append(
                f"{table.where(absent[0])}: {label} is missing; {count(absent.size, 'such value')} "
                f"{' and '.join(effects)}"
            )
        stepped[index] = np.where(grid.rows < 0, np.nan, values[grid.rows])
    given = np.column_stack([stepped[index] for index in sources])
    u = fill_forward(given)
    if start := int(np.isnan(u).any(axis=1).sum()):
        notes.append(f"{table.source}: left out the first {count(start, 'row')}, with no input to fill from")
    grid = replace(grid, rows=grid.rows[start:], times=grid.times[start:])
    y = last = None
    if targets:
        measured = np.column_stack([stepped[index] for index in targets])[start:]
        y = _shifted(measured, columns.horizon)
        # At horizon 0 a row's own target is the answer, so the newest known one is in the row before.
        last = _shifted(fill_forward(measured), -1 if columns.horizon == 0 else 0)
    times = _Times(clock, grid) if clock else None
    name = clock.name if clock else None
    filled = np.asarray(np.isnan(given[start:]).any(axis=1))
    return Series(u[start:], y, times, name, columns, tuple(notes), last, filled)


def _shifted(values: Floats, ahead: int) -> Floats:
    """Row t holds row t + ahead, or NaN."""
    rows = np.arange(len(values)) + min(ahead, len(values))
    return np.where(((rows >= 0) & (rows < len(values)))[:, None], values.take(rows, 0, mode="clip"), np.nan)


@dataclass(frozen=True)
class _Times(Sequence[str]):
    """Steps' times as text, made on demand, since training never looks at them."""

    clock: TimeColumn
    grid: Grid

    def __len__(self) -> int:
        return len(self.grid.rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self[:])

    @overload
    def __getitem__(self, steps: int) -> str: ...
    @overload
    def __getitem__(self, steps: slice) -> list[str]: ...
    def __getitem__(self, steps: int | slice) -> str | list[str]:
        rows = np.atleast_1d(self.grid.rows[steps])
        times = np.atleast_1d(self.grid.times[steps])
        texts: list[str] = self.clock.texts.take(from_numpy(np.maximum(rows, 0))).to_pylist()
        for gap in np.flatnonzero(rows < 0):
            texts[gap] = self.clock.write(times[gap])
        return texts if isinstance(steps, slice) else texts[0]

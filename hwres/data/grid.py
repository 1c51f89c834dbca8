"""Laying a table's rows on evenly spaced steps, as a reservoir needs them."""

from dataclasses import dataclass

import numpy as np

from hwres.arrays import Floats, Wide
from hwres.data.clock import TimeColumn
from hwres.data.table import Table, check_size
from hwres.errors import BadInput

LONGEST_GAP = 1000  # steps; a reservoir has forgotten all before them, so more would only cost time
_JITTER = 0.15  # of a step: months differ by a tenth


@dataclass(frozen=True)
class Grid:
    """`rows` has the table's row for each step, and -1 in a gap. `times` is in the clock's unit."""

    rows: Wide
    times: Floats
    notes: tuple[str, ...] = ()


def count(number: int, noun: str) -> str:
    """A number of things, in words."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def lay_out(table: Table, clock: TimeColumn | None) -> Grid:
    """Steps for a table's rows: oldest first, one for each time, with the times that were skipped."""
    rows = np.arange(len(table))
    if clock is None or (known := np.isfinite(clock.values)).sum() < 3:
        return Grid(rows, rows.astype(float))
    times = np.interp(rows, rows[known], clock.values[known])
    known_span = (rows >= rows[known][0]) & (rows <= rows[known][-1])
    label = f"column {clock.name!r}"
    notes = list(clock.notes)
    if (np.diff(times) < 0).sum() > 0.9 * np.count_nonzero(np.diff(times)):
        rows = rows[::-1]
        times = times[::-1]
        known_span = known_span[::-1]
        notes.append(f"{table.source}: {label} runs backwards, so the last row is taken first")
    steps = np.diff(times)
    if (back := np.flatnonzero(steps < 0)).size:
        where = table.where(rows[back[0] + 1])
        if back.size > max(0.1 * len(rows), 2):
            raise BadInput(
                f"{where}: {label} is out of order, here and {back.size - 1:,} times more; sort it"
            )
        notes.append(
            f"{where}: {label} steps back ({count(back.size, 'time')} in all); rows keep their order"
        )
    step = float(np.quantile(steps, 0.5, method="lower"))
    if step <= 0 or (np.abs(steps - step) <= _JITTER * step).mean() <= 0.5:
        notes.append(f"{table.source}: {label} is not evenly spaced; each row is taken as one step")
        return Grid(rows, times, tuple(notes))

    # A row that is merely early or late is still one step.
    advance = np.clip(np.floor(steps / step + _JITTER), 1, LONGEST_GAP + 1).astype(np.int64)
    advance[(steps == 0) & known_span[1:] & known_span[:-1]] = 0
    position = np.concatenate([[0], np.cumsum(advance)])
    check_size(f"{table.source}, with its gaps filled,", int(position[-1]) + 1)
    first = np.concatenate([[True], advance > 0])
    laid = np.full(position[-1] + 1, -1)
    laid[position[first]] = rows[first]
    if (repeats := rows[~first]).size:
        notes.append(
            f"{table.where(repeats[0])}: {label} repeats a time; left out {count(repeats.size, 'such row')}"
        )
    if (gaps := np.flatnonzero(advance > 1)).size:
        shortened = f", at most {LONGEST_GAP:,} a gap" if advance.max() > LONGEST_GAP else ""
        notes.append(
            f"{table.where(rows[gaps[0] + 1])}: {label} skips ahead; filled {count(gaps.size, 'gap')} with "
            f"{count(int((laid < 0).sum()), 'step')} of the last values{shortened}"
        )
    return Grid(laid, np.interp(np.arange(len(laid)), position[first], times[first]), tuple(notes))

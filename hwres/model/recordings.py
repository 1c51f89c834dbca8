"""Rows that a readout is fitted on: separate recordings, laid end to end."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hwres import checks
from hwres.arrays import Codes, Flags, Floats, Wide, spans
from hwres.errors import BadInput
from hwres.model import limits
from hwres.model.frozen import read_only


@dataclass(frozen=True)
class SeriesSummary:
    """What a model file keeps of its training rows."""

    digest: str  # ties the model to the file that holds them
    rows: int
    deviations: tuple[float, ...]  # the standard deviation of each target


@dataclass(frozen=True, eq=False)
class Recordings:
    """Inputs and targets in the data's own units. The reservoir starts each recording from the zero state."""

    u: Floats  # (rows, features)
    y: Floats  # (rows, outputs); a row with a NaN is left out of fits
    starts: Wide = field(default_factory=lambda: np.zeros(1, np.int64))  # the first row of each recording

    def __post_init__(self) -> None:
        u = checks.table("u", self.u)
        y = checks.table("y", self.y, gaps=True)
        starts = read_only("starts", self.starts, np.int64)
        if len(u) != len(y):
            raise BadInput(f"u has {len(u)} rows and y has {len(y)}")
        if len(u) > limits.MAX_ROWS or u.size + y.size > limits.MAX_VALUES:
            raise BadInput(
                f"a training series has at most {limits.MAX_ROWS:,} rows and {limits.MAX_VALUES:,} values, "
                f"not {len(u):,} and {u.size + y.size:,}"
            )
        if u.shape[1] == 0:
            raise BadInput("u has no columns")
        object.__setattr__(self, "u", read_only("u", u, np.float64))
        object.__setattr__(self, "y", read_only("y", y, np.float64))
        object.__setattr__(self, "starts", starts)
        if starts.ndim != 1 or starts[:1].tolist() != [0] or (len(u) and self.lengths.min() < 1):
            raise BadInput("the recordings' starts must rise from 0, and stay below the number of rows")

    @classmethod
    def of(cls, u: Any, y: Any) -> Recordings:
        """From a user's series, or from several as lists or 3-D arrays."""
        if not are_several_pairs(u, y):
            return cls(u, y)
        targets = one_each("y", y, len(u))
        if targets and np.ndim(targets[0]) == 0:
            raise BadInput('y has one value for each recording: if those are labels, pass task="classify"')
        inputs = tables("u", u)
        targets = tables("y", targets, gaps=True)
        for number, (given, wanted) in enumerate(zip(inputs, targets, strict=True)):
            if len(given) != len(wanted):
                raise BadInput(f"recording {number} has {len(given)} rows of u and {len(wanted)} of y")
        rows, starts = joined(inputs)
        return cls(rows, np.concatenate(targets), starts)

    def __iter__(self) -> Iterator[tuple[Floats, Floats]]:
        """Each recording's `u` and `y`."""
        for rows in spans(self.starts, len(self.u)):
            yield self.u[rows], self.y[rows]

    @property
    def lengths(self) -> Wide:
        return np.diff(self.starts, append=len(self.u))

    @cached_property
    def summary(self) -> SeriesSummary:
        digest = hashlib.sha256(repr((self.u.shape, self.y.shape)).encode())
        for array, dtype in ((self.u, "<f8"), (self.y, "<f8"), (self.starts, "<i8")):
            digest.update(array.astype(dtype, copy=False).data)
        known = (column[~np.isnan(column)] for column in self.y.T)
        deviations = tuple(float(column.std()) if column.size else 0.0 for column in known)
        return SeriesSummary(digest.hexdigest(), len(self.u), deviations)


class DeviceRows(NamedTuple):
    """What a sound device took in and gave out. A refit on them reproduces those outputs."""

    inputs: Codes  # (rows, the model's inputs)
    outputs: Codes  # (rows, outputs)
    starts: Sequence[int] = (0,)  # rows at which the state was zero, and row 0 in any case


def joined(recordings: Sequence[Floats]) -> tuple[Floats, Wide]:
    """The recordings end to end, and the row at which each starts."""
    return np.concatenate(recordings), np.cumsum([0, *map(len, recordings[:-1])])


def marked(rows: Wide, count: int) -> Flags:
    """A flag for each of `count` rows, set for those given."""
    flags = np.zeros(count, np.bool_)
    flags[rows] = True
    return flags


def past_washout(starts: Wide, rows: int, washout: int, *, capped: bool) -> Flags:
    """The rows that follow their recording's washout. If `capped`, it takes at most half of a recording."""
    lengths = np.diff(starts, append=rows)
    skipped = np.minimum(washout, lengths // 2) if capped else washout
    return np.asarray(np.arange(rows) >= np.repeat(starts + skipped, lengths))


def leading_share(starts: Wide, rows: int, share: float) -> Flags:
    """The rows in the first `share` of their recording, and its first row in any case."""
    lengths = np.diff(starts, append=rows)
    return np.asarray(np.arange(rows) < np.repeat(starts + np.maximum(np.rint(share * lengths), 1), lengths))


def are_several(u: Any, features: int | None = None) -> bool:
    """Whether `u` is several recordings: a 3-D array, or a list of arrays or tables.

    A list of plain lists of numbers is one recording, unless their lengths differ. So is a list of 1-D
    arrays that each have `features` values.
    """
    if isinstance(u, np.ndarray) and u.dtype != object:
        return u.ndim == 3
    if not isinstance(u, list | tuple | np.ndarray) or getattr(u, "ndim", 1) == 0 or not len(u):
        return False
    first = u[0]
    if isinstance(first, list | tuple):
        nested = bool(first) and isinstance(first[0], list | tuple | np.ndarray)
        return nested or any(isinstance(each, list | tuple) and len(each) != len(first) for each in u)
    if getattr(u, "ndim", 1) == 2:
        return False
    return getattr(first, "ndim", 0) > 0 and any(getattr(each, "shape", ()) != (features,) for each in u)


def are_several_pairs(u: Any, y: Any) -> bool:
    """As `are_several`, but 1-D arrays of one length are rows if each has a target of another length."""
    if not are_several(u) or not len(u) or getattr(u[0], "ndim", 2) != 1 or are_several(u, len(u[0])):
        return are_several(u)
    return not hasattr(y, "__len__") or len(y) != len(u) or np.shape(next(iter(y)))[:1] == u[0].shape


def one_each(name: str, items: Any, recordings: int) -> list[Any]:
    """`items` as a list, if it has one item for each recording."""
    sized = hasattr(items, "__len__") and getattr(items, "ndim", 1) > 0
    if not sized or isinstance(items, str | bytes) or hasattr(items, "columns") or len(items) != recordings:
        raise BadInput(f"u is {recordings:,} recordings, so {name} must be a list of as many")
    return list(items)


def tables(name: str, recordings: Any, *, gaps: bool = False) -> list[Floats]:
    """Each recording as a table with the columns of the first, which are found by name if it has names."""
    if not len(recordings):
        raise BadInput(f"{name} has no recordings")
    names = checks.names_of(recordings[0])
    checked: list[Floats] = []
    for number, data in enumerate(recordings):
        label = f"recording {number} of {name}"
        if names and (own := checks.names_of(data)) and own != names:
            if missing := [column for column in names if column not in own]:
                raise BadInput(f"{label} has no column {missing[0]!r}")
            data = data[list(names)]
        checked.append(checks.table(label, data, checked[0].shape[1] if checked else None, gaps=gaps))
        if not len(checked[-1]):
            raise BadInput(f"{label} has no rows")
    return checked

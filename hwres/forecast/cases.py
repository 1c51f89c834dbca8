"""The rows that a forecast learns from, in one form whatever they were read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hwres.arrays import Array, Floats, Wide


@dataclass(frozen=True)
class Labels:
    """A column of names, as each row's index into `levels`."""

    levels: Sequence[str]
    codes: Wide

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Labels":
        """The labels of some texts."""
        levels, codes = np.unique(np.array(texts, dtype=str), return_inverse=True)
        return cls(levels.tolist(), codes)

    def texts(self) -> Array:
        """Each row's name."""
        return np.array(self.levels, dtype=object)[self.codes]

    def paired(self, other: "Labels") -> "Labels":
        """A label for each combination of the two that occurs."""
        pairs, codes = np.unique(self.codes * len(other.levels) + other.codes, return_inverse=True)
        parts = zip(*np.divmod(pairs, len(other.levels)), strict=True)
        return Labels([f"{self.levels[mine]} / {other.levels[theirs]}" for mine, theirs in parts], codes)


@dataclass(frozen=True)
class Cases:
    """Features that are known when each forecast is due, and the `values` to forecast (NaN if unknown).

    In a log, a forecast is due at `time`, in rising order, and its value is found out at `known`.
    `rival` is a simple forecast to compare with, in the values' unit. Rows without times have `peers`
    instead: the rival is then the median of a row's peers. `keys` identify a row in output.
    """

    source: str
    kind: str  # table, alarms, events or campaign
    target: str
    values: Floats
    numbers: Mapping[str, Floats]
    labels: Mapping[str, Labels]
    keys: Mapping[str, Array]
    inputs: tuple[str, ...] = ()  # the file's columns that the features come from
    optional: tuple[str, ...] = ()  # numbers that later data may lack altogether
    log: bool = False  # whether errors are best measured in ln(1 + value)
    time: Floats | None = None
    known: Floats | None = None
    rival: Floats | None = None
    peers: Labels | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

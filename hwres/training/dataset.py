"""Rows of features with their targets, for learners that have no state."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hwres.arrays import Flags, Floats, Wide


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features (rows, features) and one target (rows,)."""

    x: Floats
    y: Floats

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Flags | Wide) -> "Dataset":
        return Dataset(self.x[rows], self.y[rows])

    @classmethod
    def joined(cls, parts: Iterable["Dataset"]) -> "Dataset":
        xs, ys = zip(*((part.x, part.y) for part in parts), strict=True)
        return cls(np.concatenate(xs), np.concatenate(ys))

"""Recordings whose first rows train a model and whose other rows test it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hwres import checks
from hwres.arrays import Flags, Floats, spans
from hwres.model.model import Model
from hwres.model.recordings import Recordings, leading_share
from hwres.training.train import train


@dataclass(frozen=True, eq=False)
class SplitSeries:
    """A model runs through each whole recording, so the test rows need no washout of their own."""

    whole: Recordings
    tests: Flags

    @classmethod
    def of(cls, u: Any, y: Any, split: float) -> Self:
        """From a user's series or recordings. The share `split` of each trains."""
        whole = Recordings.of(u, y)
        share = checks.real("split", split, 0, 1, above=True)
        return cls(whole, ~leading_share(whole.starts, len(whole.u), share))

    @property
    def targets(self) -> Floats:
        """Of the test rows."""
        return self.whole.y[self.tests]

    def trained(self, **options: Any) -> Model:
        """`options` go to `train`."""
        whole = self.whole
        recordings = spans(whole.starts, len(whole.u))
        u = [whole.u[rows][~self.tests[rows]] for rows in recordings]
        y = [whole.y[rows][~self.tests[rows]] for rows in recordings]
        return train(u, y, **options)

    def predictions(self, model: Model) -> Floats:
        """At the test rows."""
        return np.concatenate([model.predict(u, y) for u, y in self.whole])[self.tests]

    def clipped(self, model: Model) -> int:
        """How many test rows have an input beyond the model's range."""
        return int(np.concatenate([model.encode(u, y)[1] for u, y in self.whole])[self.tests].sum())

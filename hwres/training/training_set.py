"""A training series as the device sees it, and the sums over it that a readout is fitted from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from hwres.arrays import Codes, Flags, Floats
from hwres.errors import BadInput
from hwres.model import golden
from hwres.model.model import Model
from hwres.model.moments import Moments

# The usable rows are cut into this many runs in time order. The last is the one that is held out.
FOLDS = 5
MIN_ROWS = 10
# Rows of states held at once: memory does not grow with the series.
CHUNK = 2048


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded training rows, the same for any reservoir. Those from `split` on are held out."""

    codes: Codes
    targets: Floats  # fractions of full scale
    teacher: Codes  # what free feedback carries in training; no columns without it
    used: Flags  # past the washout, with every target known

    @cached_property
    def starts(self) -> list[int]:
        """The row at which each fold begins."""
        rows = np.flatnonzero(self.used)
        return [int(rows[len(rows) * fold // FOLDS]) for fold in range(FOLDS)]

    @property
    def split(self) -> int:
        return self.starts[-1]

    @property
    def nrmse_of_the_mean(self) -> float:
        """The validation NRMSE of always predicting the mean of the rows before `split`."""
        targets = self.targets[self.used]
        fitted, held = np.split(targets, [int(self.used[: self.split].sum())])
        errors = np.mean((held - fitted.mean(axis=0)) ** 2, axis=0)
        return float(np.sqrt(errors / np.maximum(targets.var(axis=0), 1e-15)).mean())

    @classmethod
    def of(cls, model: Model) -> "TrainingSet":
        scaling = model.output_scaling
        targets = (model.train_y - scaling.centre) / scaling.span
        used = usable_rows(targets, model.washout)
        fed = _gaps_filled(model.train_y) if model.feedback == "free" else model.train_y[:, :0]
        codes = model.encode(model.train_u, model.train_y)[0]
        return cls(codes, targets, scaling.encode(fed, model.bits)[0], used)

    def window(self, first: int, count: int, washout: int) -> "TrainingSet":
        """`count` usable rows, from the `first` of them, with a washout before."""
        rows = np.flatnonzero(self.used)[first : first + count]
        span = slice(max(0, rows[0] - washout), rows[-1] + 1)
        used = self.used[span].copy()
        used[: rows[0] - span.start] = False
        return TrainingSet(self.codes[span], self.targets[span], self.teacher[span], used)

    def tail(self, count: int, washout: int) -> "TrainingSet":
        """The last `count` usable rows."""
        return self.window(max(0, int(self.used.sum()) - count), count, washout)

    def trace(self, model: Model, rows: slice, state: Codes | None = None) -> Codes:
        """The golden trace of those rows, free feedback being teacher-forced."""
        if model.feedback == "free":
            return golden.forced(model, self.codes[rows], state, self.teacher[rows])
        return golden.run(model, self.codes[rows], state)

    def block_moments(self, model: Model, rows: slice, trace: Codes) -> Moments:
        """The moments of those rows, given their trace."""
        full = 2.0**model.formats.state_frac
        neurons = model.neurons
        constant = neurons + model.inputs
        block = np.empty((len(trace), constant + 1 + model.outputs))
        block[:, :neurons] = trace[:, :neurons]
        block[:, neurons:constant] = self.codes[rows]
        block[:, constant] = full - 1
        block[:, constant + 1 :] = self.targets[rows] * full
        block[np.flatnonzero(~self.used[rows])] = 0
        sums = block.T @ block
        sums /= full * full
        features = np.flatnonzero(present(model))
        return Moments(
            gram=sums.take(features, axis=0).take(features, axis=1),
            cross=sums[features, constant + 1 :],
            energy=sums.diagonal()[constant + 1 :].copy(),
            rows=int(np.count_nonzero(self.used[rows])),
            inputs=model.inputs,
        )

    def moments(self, model: Model, folds: Sequence[int] = (FOLDS - 1,)) -> list[Moments]:
        """The moments of each part, the rows being cut where `folds` begin: by default, at `split`."""
        state = None
        parts = []
        for first, last in pairwise([0, *(self.starts[fold] for fold in folds), len(self.codes)]):
            total = None
            for start in range(first, last, CHUNK):
                rows = slice(start, min(start + CHUNK, last))
                trace = self.trace(model, rows, state)
                state = trace[-1]
                block = self.block_moments(model, rows, trace)
                total = block if total is None else total + block
            assert total is not None, "every fold has usable rows"
            parts.append(total)
        return parts


def present(model: Model) -> Flags:
    """Which of Wout's columns are features: the living neurons, the inputs and the constant."""
    return np.concatenate([model.alive, np.ones(model.inputs + 1, np.bool_)])


def usable_rows(y: Floats, washout: int) -> Flags:
    """The rows that a fit can use. Raises BadInput if they are too few."""
    used = np.asarray(~np.isnan(y).any(axis=1))
    used[:washout] = False
    if (count := np.count_nonzero(used)) < MIN_ROWS:
        raise BadInput(
            f"too few rows to train on: {count} of {len(y)} have a target after the washout of {washout}, "
            f"and at least {MIN_ROWS} are needed"
        )
    return used


def _gaps_filled(y: Floats) -> Floats:
    from hwres.data.series import fill_forward  # Slow to import, and only free feedback needs it.

    return fill_forward(y)

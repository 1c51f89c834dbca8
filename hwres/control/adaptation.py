"""Keeps refitting W_out on the targets of a stream.

Weighted least squares fits a change to the first weights, once for each of several memory lengths. Each fit
also has terms in which the gain and the offset grow linearly with time, so that it does not lag behind a
steady drift. The fits and the first weights are then blended by how well each has predicted of late.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Self

import numpy as np

from hwres.arrays import Codes, Floats, Wide
from hwres.errors import BadInput
from hwres.model.model import Model
from hwres.training.readouts.fit import readout_codes
from hwres.training.threads import one_thread
from hwres.training.training_set import TrainingSet, present

BLOCK_ROWS = 32  # W_out is committed at the steps that are multiples of this

_MEMORY_ROWS = np.array([64, 256, 1024])  # the age at which a row's weight has fallen to 1/e
_PRIOR_ROWS = 2048  # enough to fill the longest memory
_JUDGED_ROWS = 256  # the same for the errors by which the fits are blended
_SHARPNESS = 8  # a fit's share of the blend is its squared error to the minus this power
# Ridge penalties, as multiples of a row's squared error.
_WEIGHT_PENALTY = 0.01
_TREND_PENALTY = 10.0
_LEAST_PENALTY = 1e-12
_MOST_NEURONS = 1000  # A block's cost grows with their cube.


def check_adaptable(model: Model, detector: str) -> None:
    if model.neurons > _MOST_NEURONS:
        raise BadInput(f"a model that adapts has at most {_MOST_NEURONS:,} neurons, not {model.neurons:,}")
    if model.pooling != "row":
        raise BadInput("adaptation needs a target for each row, and this model labels whole recordings")
    if detector != "golden":
        raise BadInput("adaptation learns only from valid rows, so it needs the golden detector")


@dataclass(frozen=True, eq=False)
class Adapter:
    """Features, targets and weights are real, with a full scale of 1."""

    first_weights: Floats  # (features, outputs)
    sums: Floats  # for each memory, the weighted Gram matrix of [features, trend terms, residuals]
    changes: Floats  # (1 + memories, features, outputs): no change, and each memory's latest fit
    errors: Floats  # (1 + memories, outputs): their squared errors on rows that they had not seen
    waiting: Floats  # [features, zero levels] of the rows whose targets are still to come
    block: Floats  # [features, targets] of the rows whose targets have come since the last commit

    @classmethod
    def start(cls, model: Model, rows: TrainingSet) -> Self:
        """As if the model had just been exactly right on the last of these rows."""
        weights = model.Wout[:, present(model)].T / 2.0**model.formats.readout_frac
        features, outputs = weights.shape
        basis = _trend_basis(weights)
        size = features + basis.shape[1] + outputs
        sums = np.zeros((len(_MEMORY_ROWS), size, size))
        with one_thread():
            prior = reduce(add, rows.tail(_PRIOR_ROWS, model.washout).moments(model))
            for _ in range(prior.rows // BLOCK_ROWS):
                sums[:, :features, :features] += prior.gram * (BLOCK_ROWS / prior.rows)
                _age(sums, basis)
        return cls(
            first_weights=weights,
            sums=sums,
            changes=np.zeros((1 + len(sums), features, outputs)),
            errors=np.zeros((1 + len(sums), outputs)),
            waiting=np.full((max(model.horizon, 1), features + outputs), np.nan),
            block=np.zeros((0, features + outputs)),
        )

    def observed(self, model: Model, states: Codes, codes: Codes, zeros: Floats, arrived: Floats) -> Self:
        """After more rows. `arrived` has the newest target that is known at each.

        `zeros` is what an output code of 0 stands for in each row, or NaN if the row is not to be used.
        """
        constant = np.full((len(codes), 1), model.formats.one)
        features = np.hstack([states, codes, constant])[:, present(model)] / 2.0**model.formats.state_frac
        rows = np.concatenate([self.waiting, np.hstack([features, zeros])])
        due = rows[: len(codes)]
        targets = due[:, -model.outputs :]
        targets[:] = (arrived - targets) / model.output_scaling.span
        # An output cannot reach a target beyond full scale, and a wild one would outweigh every other row.
        usable = (np.abs(targets) < 1).all(axis=1)
        return replace(self, waiting=rows[len(codes) :], block=np.concatenate([self.block, due[usable]]))

    def reset(self) -> Self:
        """For rows that do not follow from the last ones."""
        return replace(self, waiting=np.full_like(self.waiting, np.nan))

    def refitted(self) -> Self:
        """With the block's rows in every fit."""
        basis = _trend_basis(self.first_weights)
        features, trends = basis.shape
        inputs = self.block[:, :features]
        with one_thread():
            residuals = self.block[:, features:] - inputs @ self.first_weights
            errors = np.square(inputs @ self.changes - residuals).sum(axis=1)
            errors += self.errors * np.exp(-BLOCK_ROWS / _JUDGED_ROWS)
            rows = np.hstack([inputs, np.zeros((len(inputs), trends)), residuals])
            sums = self.sums + rows.T @ rows
            _age(sums, basis)
            noise = errors.min(axis=0).mean() / _JUDGED_ROWS
            penalties = noise * np.repeat([_WEIGHT_PENALTY, _TREND_PENALTY], basis.shape) + _LEAST_PENALTY
            changes = np.array([self.changes[0], *(_solved(each, penalties)[:features] for each in sums)])
        return replace(self, sums=sums, changes=changes, errors=errors, block=self.block[:0])

    def readout(self, model: Model) -> Wide:
        """The blend, as W_out. An output keeps the weights that it has if the new ones would saturate."""
        errors = self.errors + np.finfo(float).tiny
        shares = (errors.min(axis=0) / errors) ** _SHARPNESS
        weights = self.first_weights + (shares[:, None] * self.changes).sum(axis=0) / shares.sum(axis=0)
        fits = model.formats.readout_holds(weights)
        return np.where(fits[:, None], readout_codes(model, weights), model.Wout)


def _trend_basis(weights: Floats) -> Floats:
    """From features to what may drift steadily: the first model's outputs, and the constant."""
    return np.column_stack([weights, np.arange(len(weights)) == len(weights) - 1])


def _age(sums: Floats, basis: Floats) -> None:
    """Move every row one block into the past. Time is 0 at the next block, and is counted in memories."""
    features, trends = basis.shape
    trend = slice(features, features + trends)
    ages = (BLOCK_ROWS / _MEMORY_ROWS)[:, None, None]
    sums[:, trend] -= ages * (basis.T @ sums[:, :features])
    sums[:, :, trend] -= ages * (sums[:, :, :features] @ basis)
    sums *= np.exp(-ages)


def _solved(sums: Floats, penalties: Floats) -> Floats:
    from scipy.linalg.lapack import dposv  # A run that does not adapt needs no LAPACK.

    size = len(penalties)
    system = sums[:size, :size].copy()
    system.ravel()[:: size + 1] += penalties
    _, solution, failed = dposv(system.T, sums[:size, size:], lower=True, overwrite_a=True)
    # Rounding can outweigh a tiny penalty.
    return _solved(sums, 100 * penalties) if failed else np.asarray(solution)

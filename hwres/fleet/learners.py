"""What a fleet can fit to rows: readouts on a shared reservoir, or any scikit-learn regressor."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hwres.arrays import Floats, Wide
from hwres.extras import require
from hwres.fleet.sharing import Fitted
from hwres.model.kernels import read_outs
from hwres.model.model import Model
from hwres.model.moments import Moments
from hwres.training.dataset import Dataset
from hwres.training.readouts.fit import readout_codes
from hwres.training.readouts.solvers import solver_named


class Learner(Protocol):
    @property
    def value_bytes(self) -> int:
        """What one number costs to send."""

    def fit(self, rows: Dataset, node: str | None) -> Fitted:
        """`node` names whose rows these are, if they are all one node's."""

    def model_bytes(self, fitted: Any) -> int: ...


@dataclass(frozen=True)
class Regressor:
    """Fits clones of a scikit-learn estimator."""

    estimator: Any
    value_bytes: int = 8

    def fit(self, rows: Dataset, node: str | None) -> Fitted:
        fitted: Fitted = require("sklearn.base", "learn").clone(self.estimator).fit(rows.x, rows.y)
        return fitted

    def model_bytes(self, fitted: Any) -> int:
        # The one measure that every estimator has. Nothing is stored or loaded this way.
        return len(pickle.dumps(fitted))


@dataclass(frozen=True, eq=False)
class FittedReadout:
    """Predicts what a device with this W_out would."""

    shared: Model
    Wout: Wide

    def predict(self, x: Floats) -> Floats:
        formats = self.shared.formats
        weights = self.Wout[0]
        words = np.rint(x * 2**formats.state_frac).astype(np.int64)
        sums = words @ weights[:-1] + weights[-1] * formats.one
        return self.shared.output_scaling.decode(read_outs(sums, formats.bits), formats.bits)


@dataclass(frozen=True)
class Readouts:
    """Fits W_out to rows of states and inputs, as fractions of full scale, and targets in their own units.

    A node's own rows get the penalty of its own model. Mixed rows get that of `shared`, which saw them all.
    """

    shared: Model
    own: Mapping[str, Model]

    @property
    def value_bytes(self) -> int:
        return -(-self.shared.bits // 8)

    def fit(self, rows: Dataset, node: str | None) -> FittedReadout:
        model = self.shared if node is None else self.own[node]
        formats = model.formats
        scaling = model.output_scaling
        readout = model.readout
        solver = solver_named(readout.name)
        features = np.column_stack([rows.x, np.full(len(rows), formats.one / 2**formats.state_frac)])
        targets = (rows.y[:, None] - scaling.centre) / scaling.span
        moments = Moments.of(features, targets, model.inputs)
        stored = readout.penalties[0]
        for penalty in [stored, *(each for each in solver.penalties(readout.options) if each > stored)]:
            (weights,) = solver.solve(moments, [penalty], readout.options)
            if formats.readout_holds(weights).all():
                break
        return FittedReadout(model, readout_codes(model, weights))

    def model_bytes(self, fitted: FittedReadout) -> int:
        return fitted.Wout.size * -(-self.shared.formats.readout_bits // 8)

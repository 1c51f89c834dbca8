"""The fault-tolerant sparse readout of Feng, Leung and Constantinides (Neurocomputing 191, 2016).

Each weight w becomes β·(1 + b)·w: open (β = 0) with probability p, with noise b of variance s². With
features Φ, H = ΦᵀΦ, G = diag(H) and R = (p + s²)·G - p·H,

    E‖y - Φw̃‖² = p‖y‖² + (1 - p)·(‖y - Φw‖² + wᵀRw)
    minimise     ½(‖y - Φw‖² + wᵀRw) + λ‖w‖₁

This module is a solver in the sense of `hwres.model.solvers`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hwres import checks
from hwres.arrays import Floats
from hwres.errors import BadInput
from hwres.model import lasso
from hwres.model.solvers import Moments

OPTIONS: Mapping[str, float] = {"open_rate": 0.01, "noise_variance": 0.01, "sparsity": 0.1}

# With rarer faults than this the minimum is not unique to floating point, and ridge is the better readout.
LEAST_FAULTS = 1e-6


@dataclass(frozen=True)
class WeightFaults:
    """What befalls each weight, independently of the others."""

    open_rate: float
    noise_variance: float

    def __post_init__(self) -> None:
        checks.real("open_rate", self.open_rate, 0, 0.99)
        checks.real("noise_variance", self.noise_variance, 0, 100)
        if self.open_rate + self.noise_variance < LEAST_FAULTS:
            raise BadInput(f"open_rate and noise_variance must add up to at least {LEAST_FAULTS:g}")

    def curvature(self, gram: Floats) -> Floats:
        """H + R, the matrix of the objective's quadratic term."""
        matrix = (1 - self.open_rate) * gram
        np.fill_diagonal(matrix, (1 + self.noise_variance) * gram.diagonal())
        return matrix

    def expected_error(self, moments: Moments, weights: Floats) -> Floats:
        """E‖y - Φw̃‖² of each output, for weights (features, outputs)."""
        gain = np.sum(weights * (self.curvature(moments.gram) @ weights - 2 * moments.cross), axis=0)
        return np.asarray(np.maximum(moments.energy + (1 - self.open_rate) * gain, 0))

    def expected_mse(self, features: Floats, target: Floats, weights: Floats) -> float:
        """The same for one output and per row, from features (rows, weights) instead of their moments."""
        column = target[:, None]
        moments = Moments(features.T @ features, features.T @ column, target @ column, len(target))
        return float(self.expected_error(moments, weights[:, None])[0] / len(target))


def penalties(options: Mapping[str, float]) -> Sequence[float]:
    """λ as a share of the least λ at which every weight is zero."""
    _faults(options)
    if checks.real("sparsity", options["sparsity"], 0, 1000) == 0:
        return [0.0]
    return [10 ** (quarter / 4) for quarter in range(-16, -1)]


def solve(moments: Moments, penalties: Sequence[float], options: Mapping[str, float]) -> list[Floats]:
    """The minimum at each penalty, each found from the one before."""
    curvature = _faults(options).curvature(moments.gram)
    solutions = np.zeros((len(penalties), *moments.cross.shape))
    for output, cross in enumerate(moments.cross.T):
        weights = None
        for index, penalty in enumerate(penalties):
            weights = lasso.active_set(curvature, cross, penalty * np.abs(cross).max(), weights)
            solutions[index, :, output] = weights
    return list(solutions)


def loss(moments: Moments, weights: Floats, options: Mapping[str, float]) -> Floats:
    """The error to expect under faults, surcharged by `sparsity` times the share of weights in use.

    Error alone would keep every weight, because more weights average more faults away.
    """
    in_use = np.count_nonzero(weights, axis=0) / len(weights)
    return np.asarray(_faults(options).expected_error(moments, weights) * (1 + options["sparsity"] * in_use))


def _faults(options: Mapping[str, float]) -> WeightFaults:
    return WeightFaults(options["open_rate"], options["noise_variance"])

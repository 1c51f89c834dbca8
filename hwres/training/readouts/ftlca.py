"""The sparse, fault-tolerant readout solver (FTLCA). `hwres.model.weight_faults` gives its objective."""

from collections.abc import Mapping, Sequence

import numpy as np

from hwres import checks
from hwres.arrays import Floats
from hwres.model import lasso
from hwres.model.moments import Moments
from hwres.model.weight_faults import WeightFaults

OPTIONS: Mapping[str, float] = {"open_rate": 0.01, "noise_variance": 0.01, "sparsity": 0.1}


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

"""Ridge regression from moments: the default readout solver."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.linalg.lapack import dposv

from hwres.model.formats import Floats
from hwres.model.solvers import Moments

OPTIONS: Mapping[str, float] = {}


def penalties(options: Mapping[str, float]) -> Sequence[float]:
    """Per row, so each is the variance of a noise on the features; 1e-12 is below any word's rounding."""
    return [10.0**power for power in range(-12, 1)]


def solve(moments: Moments, penalties: Sequence[float], options: Mapping[str, float]) -> list[Floats]:
    """Minimise ‖Y - Φw‖² + penalty·rows·‖w‖², leaving the constant's weight unpenalised."""
    solutions = []
    size = len(moments.gram)
    for penalty in penalties:
        system = moments.gram.copy()
        system.ravel()[: -1 : size + 1] += penalty * moments.rows
        # The transpose is the same matrix in LAPACK's order, which saves a copy.
        _, weights, failed = dposv(system.T, moments.cross, lower=True, overwrite_a=True)
        # Rounding can outweigh a tiny penalty. A stronger one then gives the nearest thing to its answer.
        solutions += solve(moments, [10 * penalty + 1e-12], options) if failed else [np.asarray(weights)]
    return solutions


def loss(moments: Moments, weights: Floats, options: Mapping[str, float]) -> Floats:
    return moments.squared_error(weights)

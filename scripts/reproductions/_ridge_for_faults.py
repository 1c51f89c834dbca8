"""The rival readout: ridge, with its penalty and its reservoir chosen for the error under weight faults.

It is a solver in the sense of `hwres.training.readouts.solvers`. Unlike hwres's own ridge it penalises
the constant's weight too, which suffers faults like the others; that makes it the stronger rival.
"""

import numpy as np

from hwres.model.weight_faults import WeightFaults

OPTIONS = {"open_rate": 0.01, "noise_variance": 0.01}


def penalties(options):
    return np.geomspace(1e-6, 1, 49).tolist()


def solve(moments, penalties, options):
    values, vectors = np.linalg.eigh(moments.gram)
    along = vectors.T @ moments.cross
    return [vectors @ (along / (values + penalty * moments.rows)[:, None]) for penalty in penalties]


def loss(moments, weights, options):
    return WeightFaults(**options).expected_error(moments, weights)

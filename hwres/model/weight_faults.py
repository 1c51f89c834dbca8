"""Open and noisy weights, as modelled by Feng, Leung and Constantinides (Neurocomputing 191, 2016).

Each weight w becomes β·(1 + b)·w: open (β = 0) with probability p, with noise b of variance s². With
features Φ, H = ΦᵀΦ, G = diag(H) and R = (p + s²)·G - p·H,

    E‖y - Φw̃‖² = p‖y‖² + (1 - p)·(‖y - Φw‖² + wᵀRw)
    minimise     ½(‖y - Φw‖² + wᵀRw) + λ‖w‖₁
"""

from dataclasses import dataclass

import numpy as np

from hwres import checks
from hwres.arrays import Floats
from hwres.errors import BadInput
from hwres.model.moments import Moments

# With rarer faults than this the minimum is not unique to floating point, and ridge is the better readout.
LEAST_FAULTS = 1e-6


@dataclass(frozen=True)
class WeightFaults:
    """The faults that each weight may have, independently of the others."""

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
        moments = Moments.of(features, target[:, None])
        return float(self.expected_error(moments, weights[:, None])[0] / len(target))

"""The sums over rows from which a linear readout's error follows, however many rows there are."""

from dataclasses import dataclass

import numpy as np

from hwres.arrays import Floats


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over rows of features Φ = [living states; inputs; ONE] and targets Y, full scale being 1."""

    gram: Floats  # ΦᵀΦ, (features, features)
    cross: Floats  # ΦᵀY, (features, outputs)
    energy: Floats  # the sum of Y², (outputs,)
    rows: int
    inputs: int = 0  # how many features, before the last, are inputs

    @classmethod
    def of(cls, features: Floats, targets: Floats, inputs: int = 0) -> "Moments":
        """From rows that are all at hand: features (rows, features) and targets (rows, outputs)."""
        energy = np.sum(targets**2, axis=0)
        return cls(features.T @ features, features.T @ targets, energy, len(targets), inputs)

    def __add__(self, other: "Moments") -> "Moments":
        sums = self.gram + other.gram, self.cross + other.cross, self.energy + other.energy
        return Moments(*sums, self.rows + other.rows, self.inputs)

    def squared_error(self, weights: Floats) -> Floats:
        """‖Y - Φw‖² of each output, for weights (features, outputs)."""
        error = self.energy + (weights * (self.gram @ weights - 2 * self.cross)).sum(axis=0)
        return np.asarray(np.maximum(error, 0))

"""A three-layer perceptron with a rational sigmoid, trained by back-propagation with momentum."""

import math
from dataclasses import dataclass

import numpy as np

from hwres.arrays import Floats
from hwres.training.dataset import Dataset

MAX_HIDDEN = 30
_BATCH = 64
_ROUND = 200  # batches between looks at the control sample
_MAX_ROUNDS = 300
_RATE = 0.05
_MOMENTUM = 0.9
_DECAY = 3e-4
_PLATEAU_ROUNDS = 4  # rounds without a gain before the step is halved
_MAX_HALVINGS = 5
_ROUNDING = 0.02  # the absolute loss is rounded this far from zero, so that it has a gradient everywhere


@dataclass(frozen=True)
class Perceptron:
    """y = output · [f(hidden · [x; 1]); 1], with f(s) = s / (|s| + 1).

    It minimises absolute error, and so forecasts a median; or with `squared`, a mean.
    Features and targets are standardised.
    """

    hidden: Floats  # (features + 1, neurons)
    output: Floats  # (neurons + 1,)
    squared: bool = False

    @classmethod
    def drawn(cls, features: int, neurons: int, squared: bool, rng: np.random.Generator) -> "Perceptron":
        """A perceptron with small random weights."""
        hidden = rng.normal(0, features**-0.5, (features + 1, neurons))
        return cls(hidden, rng.normal(0, 0.1, neurons + 1), squared)

    @property
    def neurons(self) -> int:
        return len(self.output) - 1

    def widened(self, neurons: int, rng: np.random.Generator) -> "Perceptron":
        """The same function with more hidden neurons, which the output does not read yet."""
        extra = self.drawn(len(self.hidden) - 1, neurons - self.neurons, self.squared, rng)
        output = np.insert(self.output, [self.neurons] * extra.neurons, 0)
        return Perceptron(np.hstack([self.hidden, extra.hidden]), output, self.squared)

    def predict(self, x: Floats) -> Floats:
        _, _, predicted = self._forward(x)
        return predicted

    def loss(self, sample: Dataset) -> float:
        """The mean loss over a sample."""
        error = self.predict(sample.x) - sample.y
        return float(np.mean(error**2 / 2 if self.squared else np.hypot(error, _ROUNDING)))

    def gradients(self, sample: Dataset) -> tuple[Floats, Floats]:
        """The derivatives of `loss` by `hidden` and by `output`."""
        shrink, activity, predicted = self._forward(sample.x)
        error = predicted - sample.y
        outer = (error if self.squared else error / np.hypot(error, _ROUNDING)) / len(error)
        inner = outer[:, None] * self.output[:-1] * shrink**2
        return np.vstack([sample.x.T @ inner, inner.sum(axis=0)]), np.append(outer @ activity, outer.sum())

    def _forward(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        sums = x @ self.hidden[:-1] + self.hidden[-1]
        shrink = 1 / (np.abs(sums) + 1)
        activity = sums * shrink
        return shrink, activity, activity @ self.output[:-1] + self.output[-1]

    def _copy(self) -> "Perceptron":
        return Perceptron(self.hidden.copy(), self.output.copy(), self.squared)

    def trained(
        self, sample: Dataset, control: Dataset, rng: np.random.Generator, *, fine: bool = False
    ) -> "Perceptron":
        """The weights that did best on `control`. The step halves whenever that stops improving.

        `fine` starts with a small step, for weights that are nearly right.
        """
        best = self
        least = self.loss(control)
        net = self._copy()
        speeds = np.zeros_like(net.hidden), np.zeros_like(net.output)
        halvings = 2 if fine else 0
        waited = 0
        batches = min(_ROUND, max(len(sample) // _BATCH, 20))
        for _ in range(_MAX_ROUNDS):
            for rows in rng.integers(len(sample), size=(batches, _BATCH)):
                steps = zip((net.hidden, net.output), speeds, net.gradients(sample[rows]), strict=True)
                for weights, speed, gradient in steps:
                    speed *= _MOMENTUM
                    speed -= _RATE / 2**halvings * (gradient + _DECAY * weights)
                    weights += speed
            loss = net.loss(control)
            waited = 0 if loss < least * 0.999 else waited + 1
            if loss < least:
                best, least = net._copy(), loss
            if waited == _PLATEAU_ROUNDS:
                halvings = halvings + 1
                waited = 0
                if halvings > _MAX_HALVINGS:
                    break
        return best


def hidden_sizes(rows: int, features: int) -> tuple[int, int]:
    """The fewest and most hidden neurons, from Np / (1 + log₂ Np) ≤ weights ≤ (Np/Nx + 1)(Nx + 2) + 1."""
    fewest = rows / (1 + math.log2(rows)) / (features + 1)
    most = ((rows / features + 1) * (features + 2) + 1) / (features + 1)
    least = min(max(math.ceil(fewest), 2), MAX_HIDDEN)
    return least, min(max(math.floor(most), least), MAX_HIDDEN)

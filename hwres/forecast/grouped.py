"""Splitting rows into homogeneous groups, and giving each group a perceptron."""

import warnings
from dataclasses import dataclass

import numpy as np

from hwres.arrays import Floats, Wide
from hwres.forecast.perceptron import Perceptron, hidden_sizes
from hwres.training.dataset import Dataset

MAX_GROUPS = 5
_GROUP_ROWS = 2000  # rows for each group, enough to fit a network's hundreds of weights
_CONTROL_SHARE = 0.2
_CONTROL_ROWS = 10_000
_WORTHWHILE = 0.995  # more neurons, or a group's own weights, must cut the control loss to this share


@dataclass(frozen=True)
class Grouped:
    """A row goes to the network of the nearest centre."""

    centres: Floats  # (groups, features)
    networks: tuple[Perceptron, ...]

    @classmethod
    def fit(cls, sample: Dataset, squared: bool, rng: np.random.Generator) -> "Grouped":
        """The sample's last rows are the control sample, so for a log they are the latest.

        Each group starts from a network of all rows, and keeps that unless its own does better.
        """
        cut = len(sample) - min(max(round(_CONTROL_SHARE * len(sample)), 1), _CONTROL_ROWS)
        fitting, control = sample[:cut], sample[cut:]
        features = sample.x.shape[1]
        start = Perceptron.drawn(features, hidden_sizes(cut, features)[0], squared, rng)
        shared = _grown(start.trained(fitting, control, rng), fitting, control, rng)
        centres = _centres(fitting.x, rng)
        own = _nearest(fitting.x, centres)
        checked = _nearest(control.x, centres)
        networks = []
        for group in range(len(centres)):
            rows = fitting[own == group]
            check = control[checked == group]
            network = shared
            if len(centres) > 1 and min(len(rows), len(check)) >= 100:
                tuned = _grown(shared.trained(rows, check, rng, fine=True), rows, check, rng)
                network = tuned if tuned.loss(check) < _WORTHWHILE * shared.loss(check) else shared
            networks.append(network)
        return cls(centres, tuple(networks))

    def predict(self, x: Floats) -> Floats:
        groups = _nearest(x, self.centres)
        predicted = np.zeros(len(x))
        for group, network in enumerate(self.networks):
            predicted[groups == group] = network.predict(x[groups == group])
        return predicted


def _grown(network: Perceptron, sample: Dataset, control: Dataset, rng: np.random.Generator) -> Perceptron:
    """Double the hidden layer for as long as the control sample gains by it."""
    most = hidden_sizes(*sample.x.shape)[1]
    while network.neurons < most:
        wider = network.widened(min(2 * network.neurons, most), rng).trained(sample, control, rng)
        if wider.loss(control) >= _WORTHWHILE * network.loss(control):
            break
        network = wider
    return network


def _centres(x: Floats, rng: np.random.Generator) -> Floats:
    groups = min(len(x) // _GROUP_ROWS, MAX_GROUPS)
    if groups < 2:
        return np.zeros((1, x.shape[1]))
    from scipy.cluster.vq import kmeans2

    distinct = np.unique(x[:: len(x) // 20_000 + 1], axis=0)
    with warnings.catch_warnings(action="ignore"):  # a group left empty just keeps the shared network
        return np.asarray(kmeans2(distinct, min(groups, len(distinct)), minit="++", rng=rng)[0])


def _nearest(x: Floats, centres: Floats) -> Wide:
    return np.asarray(np.argmin((centres**2).sum(axis=1) - 2 * x @ centres.T, axis=1))

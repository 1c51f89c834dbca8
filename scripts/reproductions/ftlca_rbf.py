"""FTLCA's RBF network beside orthogonal least squares and SVR, at equal node counts, on Abalone and Airfoil.

Half of each set trains and half tests. Every method has its width, and SVR its C, chosen for the error
under faults on a quarter of the training half, and is then fitted on all of that half. Each network's
constant term is taken as free of faults.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from hwres.model.rbf import FaultTolerantRBF
from hwres.model.weight_faults import WeightFaults
from scripts.common import data_folder, markdown_table
from scripts.results import publish

COMMAND = "scripts/reproduce ftlca_rbf"
FAULTS = WeightFaults(open_rate=0.01, noise_variance=0.01)
NODES = (25, 50, 100, 200)
GAMMAS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
SPLITS = 3


@dataclass(frozen=True)
class Network:
    centres: np.ndarray
    weights: np.ndarray
    constant: float
    gamma: float

    def errors(self, X, y):
        """The mean squared error without faults, and its expectation with them."""
        basis = rbf_kernel(X, self.centres, gamma=self.gamma)
        rest = y - self.constant
        return np.mean((basis @ self.weights - rest) ** 2), FAULTS.expected_mse(basis, rest, self.weights)


def ftlca(X, y, nodes, gamma, refit=False):
    fitted = FaultTolerantRBF(gamma=gamma, n_nodes=nodes, refit=refit, **vars(FAULTS)).fit(X, y)
    return Network(fitted.centres_, fitted.coef_, fitted.intercept_, gamma)


def ols_centres(basis, target, nodes):
    """Chen, Cowan and Grant (1991): take the column that explains most of what is left, and repeat."""
    lengths = np.sum(basis**2, axis=0)
    left = lengths.copy()
    overlap = basis.T @ target
    chosen = []
    directions = np.zeros((len(basis), 0))
    while len(chosen) < nodes and (fresh := left > 1e-10 * lengths).any():
        chosen.append(int(np.argmax(np.where(fresh, overlap**2 / np.where(fresh, left, 1), -1))))
        direction = basis[:, chosen[-1]]
        for _ in range(2):  # Gram-Schmidt needs a second pass to stay orthogonal.
            direction = direction - directions @ (directions.T @ direction)
        direction /= np.linalg.norm(direction)
        directions = np.column_stack([directions, direction])
        along = basis.T @ direction
        left = left - along**2
        overlap = overlap - along * (direction @ target)
    return chosen


def ols(X, y, nodes, gamma, tolerant=False):
    basis = rbf_kernel(X, gamma=gamma)
    rest = y - y.mean()
    chosen = ols_centres(basis, rest, nodes)
    kept = basis[:, chosen]
    if tolerant:
        weights = np.linalg.solve(FAULTS.curvature(kept.T @ kept), kept.T @ rest)
    else:
        weights = np.linalg.lstsq(kept, rest)[0]
    return Network(X[chosen], weights, y.mean(), gamma)


def svr(X, y, nodes, gamma, C):
    """The narrowest tube, found by bisection, that leaves at most `nodes` support vectors."""
    narrow = 0.0
    wide = np.ptp(y) / 2
    best = None
    for _ in range(12):
        tube = (narrow + wide) / 2
        fitted = SVR(gamma=gamma, C=C * y.std(), epsilon=tube).fit(X, y)
        if len(fitted.support_) > nodes:
            narrow = tube
        else:
            wide = tube
            best = fitted
    return Network(best.support_vectors_, best.dual_coef_[0], best.intercept_[0], gamma)


METHODS = {
    "FTLCA": [ftlca],
    "OLS": [ols],
    "SVR": [partial(svr, C=C) for C in (0.1, 0.3, 1, 3, 10)],
    "FTLCA, refitted": [partial(ftlca, refit=True)],
    "OLS centres, tolerant weights": [partial(ols, tolerant=True)],
}


def trial(variants, X, y, nodes, seed):
    """One split's test errors, without and with faults, and the nodes used."""
    train, test = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
    X = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
    held, fit = np.split(train, [len(train) // 4])
    method = min(
        (partial(variant, nodes=nodes, gamma=gamma) for variant in variants for gamma in GAMMAS),
        key=lambda method: method(X[fit], y[fit]).errors(X[held], y[held])[1],
    )
    network = method(X[train], y[train])
    return *network.errors(X[test], y[test]), len(network.weights)


def data_sets():
    folder = data_folder()
    abalone = pd.get_dummies(pd.read_csv(folder / "abalone.data", header=None).add_prefix("column"))
    rings = abalone.pop("column8")
    airfoil = np.loadtxt(folder / "airfoil_self_noise.dat")
    return {
        "Abalone": (abalone.to_numpy(float), rings.to_numpy(float)),
        "Airfoil": (airfoil[:, :-1], airfoil[:, -1]),
    }


def main():
    under_faults = []
    without_faults = []
    for name, (X, y) in data_sets().items():
        for nodes in NODES:
            trials = [[trial(each, X, y, nodes, seed) for seed in range(SPLITS)] for each in METHODS.values()]
            healthy, faulty, used = np.mean(trials, axis=1).T
            notes = [f" ({count:.0f} nodes)" if count < 0.95 * nodes else "" for count in used]
            under_faults.append([name, nodes, *map("{:.3g}{}".format, faulty, notes)])
            without_faults.append([name, nodes, *healthy])
    header = ["Data", "Nodes", *METHODS]
    publish("ftlca", "rbf under faults", COMMAND, markdown_table(header, under_faults))
    publish("ftlca", "rbf without faults", COMMAND, markdown_table(header, without_faults))

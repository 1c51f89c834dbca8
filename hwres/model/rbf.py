"""The FTLCA paper's radial basis function network, as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hwres import checks
from hwres.arrays import Floats
from hwres.extras import require
from hwres.model import lasso
from hwres.model.weight_faults import WeightFaults

require("sklearn", "learn")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.metrics.pairwise import rbf_kernel  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

# Rows of basis functions held at once: memory does not grow with the samples.
CHUNK = 2048
# The search for a node count stops at this share of the largest λ, and at this ratio between two λs.
LEAST_ALPHA = 1e-7
RESOLUTION = 1.0001


class FaultTolerantRBF(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A Gaussian RBF network that picks its own centres and withstands open and noisy weights.

        f(x) = intercept + Σ wᵢ·exp(-gamma·‖x - cᵢ‖²)

    Every training sample is a candidate centre. The weights minimise the objective of
    `hwres.model.weight_faults`, whose L1 term sets most of them to zero. Scale the features first,
    as for an SVR.

    - `gamma`: a number, or "scale" for 1 / (features · variance of X).
    - `alpha`: λ, as a share of the least λ at which no centre is kept.
    - `n_nodes`: if given, λ is searched for instead, to keep this many centres or just under.
    - `open_rate`, `noise_variance`: the faults to withstand.
    - `solver`: "active-set", or "lca" for the paper's dynamics, which reach the same weights slowly.
    - `refit`: fit the kept centres' weights again without the L1 term, which shrinks them.
    - `max_candidates`, `random_state`: of more samples than this, a random subset are candidates.

    Fitting sets `centres_`, `coef_`, `intercept_` (the mean target, taken as free of faults), `gamma_`
    and `alpha_`.
    """

    def __init__(
        self,
        *,
        gamma: float | str = "scale",
        alpha: float = 0.01,
        n_nodes: int | None = None,
        open_rate: float = 0.01,
        noise_variance: float = 0.01,
        solver: str = "active-set",
        refit: bool = False,
        max_candidates: int = 4000,
        random_state: Any = 0,
    ) -> None:
        self.gamma = gamma
        self.alpha = alpha
        self.n_nodes = n_nodes
        self.open_rate = open_rate
        self.noise_variance = noise_variance
        self.solver = solver
        self.refit = refit
        self.max_candidates = max_candidates
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        faults = WeightFaults(self.open_rate, self.noise_variance)
        checks.choice("solver", self.solver, ("active-set", "lca"))
        self.alpha_ = checks.real("alpha", self.alpha, 0, 1)
        nodes = None if self.n_nodes is None else checks.whole("n_nodes", self.n_nodes, 1, 2**31)
        most = checks.whole("max_candidates", self.max_candidates, 1, 20_000)
        samples, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        if self.gamma == "scale":
            self.gamma_ = 1 / (samples.shape[1] * float(samples.var()) or 1.0)
        else:
            self.gamma_ = checks.real("gamma", self.gamma, 0, 1e300, above=True)

        candidates = samples
        if len(samples) > most:
            candidates = samples[check_random_state(self.random_state).permutation(len(samples))[:most]]
        self.intercept_ = float(targets.mean())
        gram = np.zeros((len(candidates),) * 2)
        cross = np.zeros(len(candidates))
        for rows in _chunks(len(samples)):
            basis = rbf_kernel(samples[rows], candidates, gamma=self.gamma_)
            gram += basis.T @ basis
            cross += basis.T @ (targets[rows] - self.intercept_)

        curvature = faults.curvature(gram)
        self.alpha_, weights = _alpha_for(curvature, cross, nodes, self.alpha_)
        if self.solver == "lca":
            weights = lasso.lca(curvature, cross, self.alpha_ * np.abs(cross).max())
        kept = np.flatnonzero(weights)
        self.centres_ = candidates[kept]
        if self.refit:
            weights[kept] = np.linalg.solve(curvature[np.ix_(kept, kept)], cross[kept])
        self.coef_ = weights[kept]
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The output of a network without faults."""
        check_is_fitted(self)
        samples = validate_data(self, X, dtype=np.float64, reset=False)
        parts = [self._basis(samples[rows]) @ self.coef_ for rows in _chunks(len(samples))]
        return np.asarray(np.concatenate(parts) + self.intercept_)

    def expected_mse(self, X: ArrayLike, y: ArrayLike) -> float:
        """The mean squared error on these samples, averaged over all faulty networks."""
        check_is_fitted(self)
        samples, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True, reset=False)
        faults = WeightFaults(self.open_rate, self.noise_variance)
        return faults.expected_mse(self._basis(samples), targets - self.intercept_, self.coef_)

    def _basis(self, samples: Floats) -> Floats:
        if not len(self.centres_):
            return np.zeros((len(samples), 0))
        return np.asarray(rbf_kernel(samples, self.centres_, gamma=self.gamma_))


def _alpha_for(curvature: Floats, cross: Floats, nodes: int | None, alpha: float) -> tuple[float, Floats]:
    """An alpha and its weights: the given one, or the one that keeps the most centres up to `nodes`.

    λ comes down by halves from where no centre is kept, so that each solve starts near its answer and
    none has to handle many more centres than the last.
    """
    top = np.abs(cross).max()
    floor = alpha if nodes is None else LEAST_ALPHA
    best = 1.0
    weights = np.zeros(len(cross))
    too_small = None
    while best > floor and np.count_nonzero(weights) != nodes:
        if too_small is None:
            tried = max(best / 2, floor) if best > LEAST_ALPHA else floor
        elif best > RESOLUTION * too_small:
            tried = (best * too_small) ** 0.5
        else:
            break
        trial = lasso.active_set(curvature, cross, tried * top, weights)
        if nodes is not None and np.count_nonzero(trial) > nodes:
            too_small = tried
        else:
            best = tried
            weights = trial
    return best, weights


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, count, CHUNK)]

"""The fault-tolerant RBF network."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from hwres.model.rbf import FaultTolerantRBF
from scripts.reproductions import ftlca_rbf


@pytest.fixture(scope="module")
def sinc():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (150, 1))
    return X, np.sinc(X[:, 0]) + rng.normal(0, 0.05, 150)


def test_it_is_a_scikit_learn_regressor():
    results = check_estimator(FaultTolerantRBF(), on_fail=None, on_skip=None)
    assert len(results) > 30
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


@pytest.mark.parametrize("nodes", [1, 10, 40])
def test_it_keeps_as_many_training_samples_as_it_is_asked_to(sinc, nodes):
    network = FaultTolerantRBF(gamma=2, n_nodes=nodes).fit(*sinc)
    assert len(network.coef_) == nodes
    assert np.isin(network.centres_, sinc[0]).all()


def test_it_finds_the_function_under_the_noise_from_a_subset_of_candidates(sinc):
    grid = np.linspace(-2.8, 2.8, 5000)
    network = FaultTolerantRBF(gamma=3, alpha=0.001, max_candidates=60).fit(*sinc)
    assert len(network.centres_) <= 60
    assert np.abs(network.predict(grid[:, None]) - np.sinc(grid)).max() < 0.08


def test_the_lca_solver_builds_the_same_network(sinc):
    fast, analogue = (
        FaultTolerantRBF(gamma=2, alpha=0.05, solver=name).fit(*sinc) for name in ("active-set", "lca")
    )
    np.testing.assert_array_equal(fast.centres_, analogue.centres_)
    np.testing.assert_allclose(fast.coef_, analogue.coef_, atol=1e-5)


def test_expected_error_is_what_randomly_broken_networks_give(sinc):
    X, y = sinc
    network = FaultTolerantRBF(gamma=2, n_nodes=15, open_rate=0.1, noise_variance=0.04).fit(X, y)
    rng = np.random.default_rng(1)
    broken = network.coef_ * (rng.random((20_000, 15)) > 0.1) * rng.normal(1, 0.2, (20_000, 15))
    outputs = broken @ np.exp(-2 * (X.T - network.centres_) ** 2) + network.intercept_
    assert network.expected_mse(X, y) == pytest.approx(np.mean((outputs - y) ** 2), rel=0.02)


def test_refitting_keeps_the_centres_and_lowers_the_error(sinc):
    plain, refitted = (
        FaultTolerantRBF(gamma=2, n_nodes=10, refit=refit).fit(*sinc) for refit in (False, True)
    )
    np.testing.assert_array_equal(plain.centres_, refitted.centres_)
    assert refitted.expected_mse(*sinc) < plain.expected_mse(*sinc)


def test_a_constant_target_needs_no_centre(sinc):
    network = FaultTolerantRBF(n_nodes=5).fit(sinc[0], np.full(150, 2.0))
    assert network.predict([[0.0], [9.0]]).tolist() == [2, 2]


def test_the_rival_ols_picks_what_a_search_of_every_column_would():
    rng = np.random.default_rng(2)
    basis, target, chosen = rng.random((30, 12)), rng.normal(size=30), []
    for _ in range(5):
        others = sorted(set(range(12)) - set(chosen))
        chosen.append(min(others, key=lambda j: np.linalg.lstsq(basis[:, [*chosen, j]], target)[1][0]))
    assert ftlca_rbf.ols_centres(basis, target, 5) == chosen


def test_on_airfoil_it_beats_ols_and_svr_with_as_many_nodes(shared_data):
    X, y = ftlca_rbf.data_sets()["Airfoil"]
    faulty = {
        name: ftlca_rbf.trial(ftlca_rbf.METHODS[name], X, y, 50, 0)[1] for name in ("FTLCA", "OLS", "SVR")
    }
    assert min(faulty, key=faulty.get) == "FTLCA"

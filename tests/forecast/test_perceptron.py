"""The perceptron's gradients are right, and its training and grouping find what is there."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hwres.forecast.grouped import Grouped
from hwres.forecast.perceptron import Perceptron, hidden_sizes
from hwres.training.dataset import Dataset


@pytest.mark.parametrize("squared", [False, True])
def test_gradients_match_finite_differences(squared):
    rng = np.random.default_rng(0)
    network, sample = (
        Perceptron.drawn(4, 5, squared, rng),
        Dataset(rng.normal(size=(30, 4)), rng.normal(size=30)),
    )
    for weights, gradient in zip((network.hidden, network.output), network.gradients(sample), strict=True):
        measured = np.zeros_like(weights)
        for index in np.ndindex(weights.shape):
            for sign in (1, -1):
                weights[index] += sign * 1e-6
                measured[index] += sign * network.loss(sample) / 2e-6
                weights[index] -= sign * 1e-6
        assert_allclose(gradient, measured, atol=1e-7)


def test_the_activation_is_the_rational_sigmoid():
    network = Perceptron(np.array([[2.0], [1.0]]), np.array([4.0, 0.5]))
    assert_allclose(network.predict(np.array([[1.0], [-1.0]])), [4 * 3 / 4 + 0.5, 4 * -1 / 2 + 0.5])


def test_widening_keeps_the_function():
    rng = np.random.default_rng(0)
    network, x = Perceptron.drawn(3, 2, False, rng), rng.normal(size=(9, 3))
    assert network.widened(7, rng).neurons == 7
    assert_allclose(network.widened(7, rng).predict(x), network.predict(x))


def test_hidden_sizes_follow_the_bound_up_to_thirty():
    assert hidden_sizes(128, 7) == (2, 21)  # 16 to 174 weights, 8 to a neuron
    assert hidden_sizes(10**6, 7) == (30, 30)


@pytest.mark.parametrize(("squared", "offset"), [(False, np.log(2)), (True, 1.0)])
def test_absolute_loss_learns_the_median_and_squared_loss_the_mean(squared, offset):
    rng = np.random.default_rng(1)
    x = rng.uniform(-1.5, 1.5, (3000, 2))
    signal = x[:, 0] * x[:, 1]
    grouped = Grouped.fit(Dataset(x, signal + rng.exponential(size=3000)), squared, rng)
    excess = grouped.predict(x) - signal
    assert excess.mean() == pytest.approx(offset, abs=0.1)
    assert excess.std() < signal.std() / 3


def test_rows_that_lie_apart_get_a_network_each():
    rng = np.random.default_rng(2)
    side, x = rng.choice([-4.0, 4.0], 6000), rng.uniform(-1.5, 1.5, 6000)
    sample = Dataset(np.column_stack([side, x]), np.where(side > 0, np.sin(3 * x), np.abs(x)))
    grouped = Grouped.fit(sample, False, rng)
    assert_allclose(np.sort(grouped.centres[:, 0]), [-4, 4])
    assert grouped.networks[0] is not grouped.networks[1]
    assert np.abs(grouped.predict(sample.x) - sample.y).mean() < 0.1

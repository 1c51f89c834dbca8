"""Memory capacity, on a reservoir whose memory is known."""

from dataclasses import replace

import numpy as np
import pytest

from hwres.model.capacity import forgetting_curve, memory_capacity
from hwres.training.synthetic import random_model


@pytest.fixture(scope="module")
def delay_line():
    """Neuron i holds the input of i steps ago."""
    model = random_model(0, neurons=8, terms=2, inputs=1, outputs=1, bits=16, feedback="none")
    one = 1 << model.formats.weight_frac
    return replace(
        model,
        Win=np.eye(8, 1, dtype=int) * one,
        W=np.full(7, one),
        W_sources=np.arange(7),
        W_starts=np.array([0, *range(8)]),
        bias=np.zeros(8, int),
        leak=1 << model.formats.leak_frac,
    )


def test_a_delay_line_recalls_exactly_as_far_back_as_it_is_long(delay_line):
    curve = forgetting_curve(delay_line, delays=12, amplitude=0.1)
    np.testing.assert_allclose(curve, [1] * 7 + [0] * 5, atol=0.01)


def test_a_pruned_neuron_cuts_the_line(delay_line):
    cut = replace(delay_line, alive=np.arange(8) != 4)
    assert memory_capacity(cut, amplitude=0.1) == pytest.approx(3, abs=0.05)


def test_a_reservoir_deaf_to_its_input_remembers_nothing(delay_line):
    assert memory_capacity(replace(delay_line, Win=np.zeros((8, 1), int))) == 0

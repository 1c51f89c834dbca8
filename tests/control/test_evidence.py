"""A part is found faulty when it fails more than its peers, and never when all fail alike."""

import numpy as np
import pytest

from hwres.control import evidence

PARTS = range(12)


def verdict(rates, seed):
    rng = np.random.default_rng(seed)

    def trial():
        return np.flatnonzero(rng.random(len(rates)) < rates).tolist()

    return evidence.confirm(trial, evidence.screen(trial, [range(len(rates))]).controls)


@pytest.mark.parametrize("parts", [2, 4, 25])
@pytest.mark.parametrize("rate", [0.02, 0.1, 0.3, 0.6, 0.9, 1])
def test_parts_that_all_fail_alike_are_never_found_faulty(parts, rate):
    assert not any(verdict(np.full(parts, rate), seed) for seed in range(200))


@pytest.mark.parametrize("background", [0, 0.01])
@pytest.mark.parametrize("faulty", [{3}, {0, 5, 7}, set(range(8))])
def test_parts_that_always_fail_are_found_among_upsets(faulty, background):
    rates = np.array([1 if part in faulty else background for part in PARTS])
    assert all(verdict(rates, seed) == faulty for seed in range(100))

"""W's pattern, counted row by row."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from hwres.training.topology import balanced_offsets, circulant_pattern, fullest_bank, radius


def counted(neurons, offsets, lanes):
    banks = (np.arange(neurons)[:, None] + offsets) % neurons % lanes
    return max(int((banks == bank).sum(axis=1).max()) for bank in range(lanes))


def test_the_default_reservoir_is_perfectly_balanced_for_every_seed():
    patterns = {tuple(balanced_offsets(100, 10, np.random.default_rng(seed))) for seed in range(300)}
    assert len(patterns) > 290
    for offsets in patterns:
        assert [counted(100, offsets, lanes) for lanes in (4, 8, 16)] == [3, 2, 1]


@pytest.mark.parametrize(
    ("neurons", "terms"), [(1, 1), (2, 2), (7, 6), (50, 5), (101, 10), (500, 50), (4096, 97)]
)
def test_offsets_are_distinct_start_at_zero_and_are_nearly_balanced(neurons, terms):
    offsets = balanced_offsets(neurons, terms, np.random.default_rng(0))
    assert offsets[0] == 0
    assert len(set(offsets % neurons)) == terms
    assert counted(neurons, offsets, 4) <= -(-terms // 4) + 1
    for lanes in (4, 8, 16):
        assert fullest_bank(neurons, offsets, lanes) == counted(neurons, offsets, lanes)


def test_the_radius_of_a_large_matrix_is_within_one_percent():
    rng = np.random.default_rng(0)
    pattern = circulant_pattern(400, balanced_offsets(400, 10, rng))
    W = rng.uniform(-1, 1, 4000)
    exact = np.abs(np.linalg.eigvals(csr_array((W, *pattern)).toarray())).max()
    assert radius(W, *pattern) == pytest.approx(exact, rel=0.01)

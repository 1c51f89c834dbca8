"""Confidence limits against published values and SciPy's own tests."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hwres.records.statistics import Sample, count, rate, sample_size, weighted_rate, weighted_share


def test_sample_sizes_are_the_textbooks():
    assert sample_size(0.01) == 9604
    assert sample_size(0.05, population=1000) == 278


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_rates_have_the_limits_of_the_exact_binomial_test(trials, share):
    hits = round(share * trials)
    found, exact = rate(hits, trials), stats.binomtest(hits, trials).proportion_ci()
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high), abs=1e-9)


@pytest.mark.parametrize(("events", "low", "high"), [(0, 0, 3.689), (1, 0.0253, 5.572), (10, 4.795, 18.39)])
def test_counts_have_the_tabulated_poisson_limits(events, low, high):
    assert (count(events).low, count(events).high) == pytest.approx((low, high), rel=1e-3)


def test_a_weighted_rate_covers_the_truth_at_least_as_often_as_it_says():
    rng, truth = np.random.default_rng(0), (1 * 0.3 + 9 * 0.02) / 10
    found = [
        weighted_rate([(rng.binomial(100, 0.3), 100, 1), (rng.binomial(100, 0.02), 100, 9)])
        for _ in range(500)
    ]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.95
    assert np.mean([each.value for each in found]) == pytest.approx(truth, abs=0.002)


@pytest.mark.parametrize(("own", "others"), [(0.01, 0.05), (0.002, 0.3), (0.4, 0.01)])
def test_a_share_of_the_whole_covers_the_truth(own, others):
    """The part lies in a small stratum, beside one that is 28 times as large."""
    rng = np.random.default_rng(0)
    truth = own / (own + others + 28 * 0.02)
    covered = []
    for _ in range(400):
        hits, rest, _ = rng.multinomial(1000, [own, others, 1 - own - others])
        strata = [Sample(hits + rest, 1000, 1), Sample(rng.binomial(1000, 0.02), 1000, 28)]
        share = weighted_share([hits, None], strata)
        covered.append(share.low <= truth <= share.high)
    assert np.mean(covered) >= 0.95

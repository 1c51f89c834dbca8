"""Campaigns are forecast from what is known before injection, and their untried faults ranked."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hwres.forecast.campaigns import risk_auc
from hwres.forecast.job import forecast


@pytest.fixture(scope="module")
def results():
    """Faults in two memories, of which only the top four bits of the first matter."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": rng.choice(["u_a.mem", "u_b.mem"], 600), "kind": "flip", "step": 5})
    frame["word"], frame["bit"] = rng.integers(40, size=600), rng.integers(16, size=600)
    frame["spec"] = [f"flip:{row.site}:{row.word}:{row.bit}@5" for row in frame.itertuples()]
    harmful = (frame.site == "u_a.mem") & (frame.bit >= 12)
    return frame.assign(
        outcome=np.where(harmful, "corrupt", "masked"), max_error=harmful * 2.0, alarm=harmful
    )


@pytest.fixture(scope="module")
def done(results):
    return forecast(results, boosting=False)


def test_the_untried_faults_are_the_other_bits_with_the_harmful_first(results, done):
    words = set(zip(results.site, results.word, strict=True))
    untried = {f"flip:{site}:{word}:{bit}@5" for site, word in words for bit in range(16)} - set(results.spec)
    harmful = {spec for spec in untried if "u_a" in spec and int(spec.split(":")[3][:-2]) >= 12}
    assert sorted(done.ranking.specs) == sorted(untried)
    assert set(done.ranking.specs[: len(harmful)]) == harmful


def test_sites_are_ranked_by_their_chance_of_harm(results, done):
    first, second = done.ranking.sites
    assert (first.site, first.harmful, second.harmful) == ("u_a.mem", results.alarm.sum(), 0)
    assert first.risk == pytest.approx(first.harmful / first.faults, abs=0.05)


def test_no_result_of_an_injection_is_a_feature(results, done):
    changed = results.assign(alarm=False, latency=results.max_error)
    changed.loc[done.parts.test, ["outcome", "max_error"]] = ["hang", 9.0]
    assert_array_equal(forecast(changed, boosting=False).forecasts, done.forecasts)


def test_boosting_learns_where_most_faults_do_nothing(results, need_module):
    need_module("sklearn")
    done = forecast(results)
    assert done.boosting_mae < done.scores.baseline_mae / 3


def test_the_auc_counts_ties_as_half():
    assert risk_auc(np.array([0.1, 0.5, 0.5, 0.9]), np.array([0, 0, 1, 1])) == 3.5 / 4

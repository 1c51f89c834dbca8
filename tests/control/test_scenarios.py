"""A sample of the scenarios that scripts/check-recovery runs by the thousand."""

import pytest

from tests.control import scenarios


@pytest.mark.parametrize("seed", range(6))
def test_broken_neurons_are_found_and_no_others_pruned(seed):
    outcome = scenarios.broken_neurons(seed)
    assert outcome.result.pruned
    assert outcome.problems == []


@pytest.mark.parametrize("seed", range(45))
def test_mixed_faults_never_give_a_wrong_valid_row(seed):
    assert scenarios.mixed(seed).problems == []

"""A sample of the scenarios that scripts/check-recovery runs by the thousand."""

import pytest

import hwres
from tests.control import any_site, scenarios


@pytest.mark.parametrize("seed", range(6))
def test_broken_neurons_are_found_and_no_others_pruned(seed):
    outcome = scenarios.broken_neurons(seed)
    assert outcome.result.pruned
    assert outcome.problems == []


@pytest.mark.parametrize("seed", range(45))
def test_mixed_faults_never_give_a_wrong_valid_row(seed):
    assert scenarios.mixed(seed).problems == []


@pytest.mark.parametrize("seed", range(54))
def test_faults_in_any_site_cost_no_healthy_neuron_and_flips_end_no_run(seed):
    assert any_site.run(seed).problems == []


@pytest.mark.parametrize("requests", range(2, 16))
def test_a_lasting_fault_survives_a_second_reset_anywhere_in_the_reload(requests):
    (model, u, _), (link, device) = scenarios.trained(0), scenarios.simulated("detect")
    for later in (0, requests):
        link.plan(5, link.inner.reset, later)
    with device:
        device.inject("byzantine:neuron:21@5")
        assert hwres.Controller(device, model, recovery="prune").run(u[:12]).pruned == [21]

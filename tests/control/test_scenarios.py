"""A sample of the scenarios that scripts/check-recovery runs by the thousand."""

import pytest

import hwres
from hwres.protocol.table import Column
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


@pytest.mark.parametrize("bit", range(0, 16, 3))
def test_a_flaky_write_path_retires_no_word(bit):
    (model, u, y), (_, device) = scenarios.trained(1), scenarios.simulated("detect")
    with device:
        device.inject(f"intermittent:u_bridge.u_word.a_q:{bit}@5+0")
        result = hwres.Controller(device, model, patience=0).run(u[:30], y[:30])
    actions = {event.action for event in result.events}
    assert "rewrite" in actions
    assert "move" not in actions


@pytest.mark.parametrize("column", range(Column.TERMS, Column.TERMS + 4))
def test_one_read_that_goes_astray_costs_no_lane(column):
    """An SEU in the bridge's address makes it send another column's words, under a sound CRC."""
    (model, u, _), (_, device) = scenarios.trained(0), scenarios.simulated("detect")
    read, astray = device.driver.read, [column]

    def read_astray_once(wanted, row, count):
        if wanted in astray:
            wanted = Column.TERMS + (astray.pop() + 1 - Column.TERMS) % 4
        return read(wanted, row, count)

    device.driver.read = read_astray_once
    with device:
        device.inject("flip:bias:17:13@5")
        result = hwres.Controller(device, model).run(u[:12])
    assert not astray
    assert [(event.diagnosis, event.neurons) for event in result.events] == [("weight", [17])]


@pytest.mark.parametrize("check", ["all", "states", "audit"])
@pytest.mark.parametrize("step", [3, 12, 20, 29])
def test_the_replies_that_a_reset_costs_are_not_a_bad_link(check, step):
    (model, u, _), (link, device) = scenarios.trained(0), scenarios.simulated("detect")
    link.plan(step, link.inner.reset)
    with device:
        result = hwres.Controller(device, model, check=check, audit_every=8).run(u[:60])
    assert [event.diagnosis for event in result.events] == ["reset"]


def test_a_dead_cell_that_no_write_reaches_is_not_cleared():
    actions = [event.action for event in scenarios.mixed(971).result.events if event.action != "reconfigure"]
    assert actions == ["move", "move", "fail"]


def test_upsets_in_one_screening_of_the_lanes_are_not_a_shared_fault():
    assert any_site.run(1498).problems == []

"""Each diagnosis, and the repair that it gets."""

from types import SimpleNamespace

import numpy as np
import pytest

import hwres
from hwres.control import reconnect
from hwres.data.tasks import task
from hwres.device.transports.simulator import Simulator
from hwres.faults.device import FaultyDevice
from hwres.protocol.hardware import Hardware
from hwres.toolchain.rtl import Rtl
from tests.control import any_site, scenarios


def run(model, u, faults, name="sim", protection=None, spares=None, **options):
    with hwres.connect(name, protection=protection, spares=spares) as device:
        for fault in faults:
            device.inject(fault)
        return hwres.Controller(device, model, **options).run(u)


def story(result):
    return [(event.diagnosis, event.neurons, event.action) for event in result.events]


LOSSLESS = [
    ("flip:state:17:14@10", ("transient", [17], "retry")),
    ("flip:state:17:14@10+0", ("transient", [17], "retry")),
    ("flip:w:17.2:12@10", ("weight", [17], "rewrite")),
    ("flip:win:17:13@10", ("weight", [17], "rewrite")),
    ("flip:bias:17:13@10", ("weight", [17], "rewrite")),
    ("flip:wout:17:20@10", ("weight", [17], "rewrite")),
    ("stuck1:state:17:0-7@10", ("stuck-bit", [17], "move")),
    ("stuck1:win:17:2-13@10", ("stuck-bit", [17], "move")),
    ("open:win:17@10", ("stuck-bit", [17], "move")),
    ("noise:bias:17@10", ("stuck-bit", [17], "move")),
    ("crash:neuron:3@10", ("dead", [3], "move")),
    ("high:neuron:3@10", ("dead", [3], "move")),
    ("byzantine:neuron:3@10", ("byzantine", [3], "move")),
    ("intermittent:state:3:12@10", ("intermittent", [3], "move")),
    ("intermittent:win:3:13@10", ("intermittent", [3], "move")),
    ("stuck1:lane:2:22@10", ("lane", [], "relayout")),
]


@pytest.mark.parametrize("protection", ["none", "detect"])
@pytest.mark.parametrize(("fault", "verdict"), LOSSLESS)
def test_auto_restores_the_outputs_to_the_bit(henon, protection, fault, verdict):
    model, u = henon
    result = run(model, u[:50], [fault], protection=protection)
    assert story(result)[-1] == verdict
    assert result.valid.all()
    np.testing.assert_array_equal(result.predictions, model.predict(u[:50]))


def test_a_stuck_low_bit_of_a_product_is_blamed_on_its_lane_without_alarms(henon):
    model, u = henon
    result = run(model, u[:150], ["stuck1:lane:1:6@5"], protection="none", recovery="prune")
    assert story(result) == [("lane", [], "relayout")]
    assert "lane 1" in result.events[0].detail


def test_correct_mends_flips_on_chip(henon):
    model, u = henon
    flips = ["flip:state:17:14@5", "flip:w:17.2:12@10", "flip:lane:0:20@15+40"]
    result = run(model, u[:20], flips, protection="correct")
    assert [event.action for event in result.events] == ["corrected"] * 3
    np.testing.assert_array_equal(result.predictions, model.predict(u[:20]))


@pytest.mark.parametrize("fault", ["stuck1:state:17:0@5", "stuck1:tanh:40:25@5"])
def test_a_stuck_bit_that_the_chip_corrects_is_lived_with_when_nothing_can_move(henon, fault):
    model, u = henon
    result = run(model, u[:40], [fault], protection="correct", spares=0)
    assert (result.events[-1].diagnosis, result.events[-1].action) == ("stuck-bit", "tolerate")
    np.testing.assert_array_equal(result.predictions, model.predict(u[:40]))


@pytest.mark.parametrize("name", ["sim", "model"])
def test_after_pruning_the_device_outputs_what_the_pruned_model_would_have(henon, name):
    model, u = henon
    result = run(
        model, u[:80], ["low:neuron:3@20", "crash:neuron:60@20", "flip:state:9:14@40"], name, recovery="prune"
    )
    assert result.pruned == [3, 60]
    np.testing.assert_array_equal(result.predictions[:20], model.predict(u[:20]))
    np.testing.assert_array_equal(result.predictions[20:], model.pruned([3, 60]).predict(u[:80])[20:])


def test_neurons_are_pruned_once_the_spares_are_used(henon):
    model, u = henon
    result = run(model, u[:40], [f"crash:neuron:{n}@{10 * n}" for n in (1, 2, 3)], "model", spares=2)
    assert [event.action for event in result.events] == ["move", "move", "prune"]


def test_a_faulty_spare_is_found_in_its_turn(henon):
    model, u = henon
    spare = f"stuck1:g_lane[3].u_lane.u_state.mem:{100 // 4}:0-15@0"
    result = run(model, u[:30], ["crash:neuron:3@10", spare])
    assert story(result) == [("dead", [3], "move"), ("stuck-bit", [3], "move")]
    np.testing.assert_array_equal(result.predictions, model.predict(u[:30]))


def test_a_stuck_bit_in_the_cell_of_the_constant_moves_it(henon):
    model, u = henon
    result = run(model, u[:30], ["stuck0:g_lane[1].u_lane.u_state.mem:61:14@10"])
    assert story(result) == [("stuck-bit", [], "move")]
    np.testing.assert_array_equal(result.predictions, model.predict(u[:30]))


def test_it_says_when_pruning_has_degraded_the_model(henon):
    model, u = henon
    result = run(model, u[:20], [f"crash:neuron:{n}@10" for n in range(96)], "model", recovery="prune")
    assert result.pruned == list(range(96))
    assert result.events[-1].diagnosis == "degraded"


@pytest.mark.parametrize("later", range(1, 60, 7))
def test_a_fault_that_lands_during_a_repair_is_found_too(henon, later):
    model, u = henon
    link, device = scenarios.simulated("detect")
    device.inject("crash:neuron:3@10")
    link.plan(10, lambda: device.inject("low:neuron:8@0"), later)
    link.plan(10, lambda: device.inject("flip:state:50:13@0"), later + 9)
    result = hwres.Controller(device, model, recovery="prune").run(u[:300])
    assert result.pruned == [3, 8]
    assert result.valid.all()
    np.testing.assert_array_equal(result.predictions[-9:], model.pruned([3, 8]).predict(u[:300])[-9:])


def test_a_lasting_fault_in_a_shared_unit_ends_the_run_and_keeps_the_rows_before_it(henon):
    model, u = henon
    result = run(model, u[:40], ["stuck1:u_accumulate.sum_q:20@25"], protection="none")
    assert story(result) == [("shared", [], "fail")]
    assert (result.steps, result.valid.sum()) == (25, 25)
    np.testing.assert_array_equal(result.predictions[:25], model.predict(u[:25]))
    assert np.isnan(result.predictions[25:]).all()


def test_losing_a_lane_of_a_full_device_is_a_failure_with_the_figures(henon):
    u = henon[1]
    device = FaultyDevice(Simulator(Hardware(), Rtl.find()))
    wide = hwres.train(u, u, neurons=200, density=0.03)
    device.inject("stuck1:lane:0:22@5")
    result = hwres.Controller(device, wide).run(u[:10])
    assert result.events[-1].diagnosis == "capacity"
    assert "50 neurons need new cells" in result.failure


def test_with_no_recovery_rows_from_the_first_fault_on_are_delivered_as_not_valid(henon):
    model, u = henon
    result = run(model, u[:60], ["flip:state:17:14@30"], recovery="none")
    np.testing.assert_array_equal(result.valid, np.arange(60) < 30)
    assert result.predictions[30] != model.predict(u[:31])[30]
    assert [(event.step, event.action) for event in result.events] == [(30, "none")]


def test_a_fault_that_ends_leaves_the_neuron_working(henon):
    model, u = henon
    with hwres.connect("model") as device:
        device.inject("crash:neuron:3@10-20")
        states = hwres.Controller(device, model, recovery="none").run(u[:30], states=True).states
    np.testing.assert_array_equal(states[:, 3] == 0, (np.arange(30) >= 10) & (np.arange(30) < 20))


def test_the_minus_one_rule_finds_only_neurons_stuck_there(henon):
    model, u = henon
    faults = ["low:neuron:3@10", "crash:neuron:4@20"]
    result = run(model, u[:40], faults, "model", recovery="prune", detector="minus-one")
    assert result.pruned == [3]
    assert not result.checked.any()


@pytest.mark.parametrize("bit", range(77, 99))
def test_a_stuck_bit_in_the_line_of_write_addresses_costs_no_neuron(bit):
    model, u, _ = scenarios.trained(2)
    result = run(model, u[:10], [f"stuck1:u_tags.line_q:{bit}@5"], protection="none", recovery="prune")
    assert result.pruned == []
    np.testing.assert_array_equal(result.predictions[: result.steps], model.predict(u[: result.steps]))


@pytest.fixture(scope="module")
def small():
    u, y = task("henon", 900)
    return hwres.train(u[:600], y[:600], neurons=30), u[600:]


@pytest.mark.parametrize(
    ("protection", "site", "blamed"),
    [
        ("none", "u_result.line_q:0", "shared"),
        ("detect", "u_own.line_q:56", "shared"),
        ("detect", "u_activate.u_start.line_q:12", "shared"),
        ("none", "u_tags.line_q:164", "shared"),  # now and then a stray write, to the first cell of a bank
        ("none", "g_lane[1].u_lane.u_operand.line_q:12", "lane"),
    ],
)
def test_an_intermittent_bit_that_neurons_share_is_blamed_and_costs_none(small, protection, site, blamed):
    model, u = small
    result = run(model, u[:200], [f"intermittent:{site}@20"], protection=protection, recovery="prune")
    assert result.pruned == []
    assert result.events[-1].diagnosis == blamed
    np.testing.assert_array_equal(result.predictions, model.predict(u[:200]))


def test_an_intermittent_shared_bit_that_ends_leaves_the_device_repairable(small):
    model, u = small
    faults = ["intermittent:u_result.line_q:0@5-40", "crash:neuron:3@50"]
    result = run(model, u[:60], faults, protection="none")
    assert ("shared", [], "retry") in story(result)
    assert story(result)[-1] == ("dead", [3], "move")


@pytest.mark.parametrize("cycle", range(10_000, 400_000, 20_000))
def test_an_upset_at_any_time_in_a_diagnosis_does_not_change_it(small, cycle):
    model, u = small
    result = run(model, u[:30], ["crash:neuron:3@20", f"flip:u_config.u_leak.a_q:5@20+{cycle}"])
    assert [each for each in story(result) if each[0] != "weight"] == [("dead", [3], "move")]
    np.testing.assert_array_equal(result.predictions, model.predict(u[:30]))


@pytest.mark.parametrize("bits", [(3, 5), (3, 3), (3, 5, 3)])
@pytest.mark.parametrize(("name", "word"), [("u_config.u_leak.a_q", 0), ("u_tanh.mem", 7)])
def test_flips_that_follow_each_rewrite_of_a_word_are_not_a_stuck_bit(small, name, word, bits):
    model, u = small
    link, device = scenarios.simulated("detect")
    simulator, waiting, commit = link.inner, list(bits), device.commit
    controller = hwres.Controller(device, model)
    controller.run(u[:5])

    def flip_and_commit():
        if waiting:
            simulator.flip(simulator.site(name), word, waiting.pop(), simulator.cycles)
        return commit()

    device.commit = flip_and_commit
    device.inject("flip:state:3:14@6")
    result = controller.run(u[5:20])
    assert not waiting
    assert {(event.diagnosis, event.action) for event in result.events} == {("weight", "rewrite")}
    np.testing.assert_array_equal(result.predictions, model.predict(u[:20])[5:])


@pytest.mark.parametrize(("recovery", "spares"), [("prune", None), ("auto", 0)])
def test_a_device_whose_neurons_are_all_dead_lacks_capacity(small, recovery, spares):
    model, u = small
    faults = [f"crash:neuron:{n}@5" for n in range(30)]
    result = run(model, u[:20], faults, spares=spares, recovery=recovery)
    assert story(result) == [("capacity", [], "fail")]
    assert result.steps == 5


def test_neurons_that_are_all_dead_move_if_there_are_spares(small):
    model, u = small
    result = run(model, u[:20], [f"crash:neuron:{n}@5" for n in range(30)])
    assert story(result) == [("dead", list(range(30)), "move")]
    np.testing.assert_array_equal(result.predictions, model.predict(u[:20]))


def test_a_moved_neuron_that_fails_again_clears_its_old_cell(small):
    model, u = small
    result = run(model, u[:40], ["crash:neuron:3@10-20", "crash:neuron:3@30"], "model", spares=1)
    assert story(result) == [("dead", [3], "move"), ("transient", [3], "clear"), ("dead", [3], "move")]
    np.testing.assert_array_equal(result.predictions, model.predict(u[:40]))


def test_a_vacated_cell_that_still_fails_stays_retired(small):
    model, u = small
    result = run(model, u[:40], ["crash:neuron:3@10", "crash:neuron:3@30"], "model", spares=1)
    assert story(result)[:2] == [("dead", [3], "move"), ("dead", [3], "prune")]


def test_a_model_that_pruning_would_leave_no_better_than_the_mean_is_past_repair():
    u = np.random.default_rng(0).uniform(-1, 1, 600)
    model = hwres.train(u, np.roll(u, 3) * np.roll(u, 2), neurons=40, seed=1)
    assert model.validation_nrmse < 0.9
    result = run(model, u[:20], [f"crash:neuron:{n}@5" for n in range(39)], "model", recovery="prune")
    assert story(result) == [("capacity", [], "fail")]
    assert "no better than the target's mean" in result.failure


@pytest.mark.parametrize(("patience", "steps"), [(60, 20), (0, 0)])
def test_a_stalled_link_is_waited_out_for_as_long_as_the_patience(small, monkeypatch, patience, steps):
    model, u = small
    link, device = scenarios.simulated("detect")
    clock = SimpleNamespace(now=0.0)

    def sleep(seconds):
        clock.now += seconds
        link.mute = clock.now < 12

    monkeypatch.setattr(reconnect, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    link.plan(0, lambda: vars(link).update(mute=True, needs_power=True))
    result = hwres.Controller(device, model, patience=patience).run(u[:20])
    assert result.valid.sum() == steps


def test_a_stuck_copy_of_a_voted_register_costs_no_lane(small):
    model, u = small
    result = run(model, u[:20], ["stuck1:u_output_cell.a_q:0@5"], protection="correct")
    assert story(result) == [("shared", [], "tolerate")]


def test_a_flaky_read_port_is_blamed_on_its_lane(small):
    """COMMIT still reads a lane that is out of use, so the run may end after that."""
    model, u = small
    result = run(model, u[:70], ["intermittent:g_lane[2].u_lane.u_terms.word_q:9@20"], recovery="prune")
    assert ("lane", [], "relayout") in story(result)
    assert result.pruned == []
    np.testing.assert_array_equal(result.predictions[: result.steps], model.predict(u[: result.steps]))


def test_a_stuck_bit_in_the_programs_read_port_retires_no_word(small):
    model, u = small
    result = run(model, u[:20], ["stuck1:u_program.word_q:6@5"])
    assert story(result) == [("shared", [], "fail")]


def test_a_cell_that_a_flaky_write_path_breaks_in_one_load_is_not_pruned():
    """The bridge's bit lands in the injector's table, as the mode that kills a neuron."""
    assert any_site.run(124).healthy_pruned == []

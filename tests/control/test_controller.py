"""Streams: live rows, audits, rewinding, sharing a device, and staying up."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import hwres
from hwres.data.tasks import task
from hwres.errors import BadInput
from hwres.model.metrics import nrmse
from tests.control import scenarios


@pytest.mark.parametrize("number", range(3))
def test_a_stream_cut_up_in_any_way_gives_the_golden_predictions(number):
    model, u, y = scenarios.trained(number)
    with hwres.connect("sim") as device:
        controller = hwres.Controller(device, model)
        parts = [controller.run(u[a:b], y[a:b]) for a, b in ((0, 1), (1, 40), (40, 40), (40, 90))]
    assert all(part.checked.all() and not part.events for part in parts)
    np.testing.assert_array_equal(
        np.concatenate([p.predictions for p in parts]), model.predict(u[:90], y[:90])
    )


def test_live_rows_with_smoothing_and_measured_feedback_match_a_batch():
    u, y = task("narma10", 400)
    model = hwres.train(u, y, neurons=20, feedback="measured", smooth=1.5)
    with hwres.connect("model") as device:
        device.inject("crash:neuron:2@15")
        controller = hwres.Controller(device, model)
        live = [controller.step(u[t], y[t - 1] if t else None).predictions[0] for t in range(30)]
    np.testing.assert_array_equal(live, model.predict(u[:30], y[:30]))


def test_a_context_can_be_gone_back_to(henon):
    model, u = henon
    with hwres.connect("model") as device:
        controller = hwres.Controller(device, model)
        controller.run(u[:20])
        kept = controller.context
        controller.run(u[100:150])
        controller.context = kept
        np.testing.assert_array_equal(controller.run(u[20:40]).predictions, model.predict(u[:40])[20:])


def test_two_streams_share_one_device():
    streams = [scenarios.trained(number) for number in (0, 2)]
    with hwres.connect("sim") as device:
        controllers = [hwres.Controller(device, model) for model, _, _ in streams]
        for first in range(0, 30, 10):
            for controller, (model, u, _) in zip(controllers, streams, strict=True):
                result = controller.run(u[first : first + 10])
                assert result.events == []
                np.testing.assert_array_equal(result.predictions, model.predict(u[: first + 10])[first:])


@pytest.mark.parametrize("check", ["all", "states", "audit"])
def test_every_check_verifies_every_row_and_finds_each_fault_at_its_step(henon, check):
    model, u = henon
    with hwres.connect("sim", protection="none") as device:
        device.inject("flip:state:17:14@20")
        device.inject("crash:neuron:5@40")
        result = hwres.Controller(device, model, check=check, audit_every=16).run(u[:64])
    assert result.checked.all()
    found = [(event.step, event.diagnosis, event.neurons) for event in result.events]
    assert found == [(20, "transient", [17]), (40, "dead", [5])]
    np.testing.assert_array_equal(result.predictions, model.predict(u[:64]))


@pytest.mark.parametrize("check", ["all", "states"])
@pytest.mark.parametrize("rate", [1e-3, 5e-3])
def test_a_link_that_damages_bytes_changes_no_output(henon, check, rate):
    model, u = henon
    link, device = scenarios.simulated("detect")
    link.rate = rate
    device.inject("crash:neuron:5@100")
    result = hwres.Controller(device, model, check=check).run(u)
    assert link.damaged > 10
    assert {event.diagnosis for event in result.events} == {"link", "dead"}
    np.testing.assert_array_equal(result.predictions, model.predict(u))


@pytest.mark.parametrize("later", range(2, 30, 3))
def test_a_reset_at_any_point_of_a_reload_loses_nothing(henon, later):
    model, u = henon
    link, device = scenarios.simulated("detect")
    link.plan(20, link.inner.reset)
    link.plan(20, link.inner.reset, later)
    result = hwres.Controller(device, model).run(u[:200])
    assert {event.diagnosis for event in result.events} == {"reset"}
    np.testing.assert_array_equal(result.predictions, model.predict(u[:200]))


def test_a_lasting_fault_survives_a_reset(henon):
    model, u = henon
    link, device = scenarios.simulated("none")
    device.inject("stuck1:state:3:0@0")
    controller = hwres.Controller(device, model, recovery="none")
    controller.run(u[:5])
    link.inner.reset()
    device.forget()
    assert (controller.run(u[5:40], states=True).states[:, 3] & 1).all()


@pytest.mark.parametrize(("protection", "action"), [("detect", "reload"), ("none", "reset")])
def test_a_hung_core_is_reset_by_its_watchdog_or_by_the_host(henon, protection, action):
    model, u = henon
    with hwres.connect("sim", protection=protection) as device:
        device.inject("flip:u_sequencer.u_run.a_q:0@10+310")
        device.inject("flip:u_sequencer.u_issue.a_q:0@10+310")
        result = hwres.Controller(device, model).run(u[:20])
    assert ("hang", action) in [(event.diagnosis, event.action) for event in result.events]
    np.testing.assert_array_equal(result.predictions, model.predict(u[:20]))


def test_the_on_hang_command_runs_when_a_reset_does_not_help(henon, tmp_path):
    model, u = henon
    link, device = scenarios.simulated("detect")
    link.plan(16, lambda: vars(link).update(mute=True, needs_power=True))
    link.reopen = lambda: (tmp_path / "cycled").exists() and link.power_cycle()
    result = hwres.Controller(device, model, on_hang=f"touch '{tmp_path}/cycled'").run(u[:40])
    assert [(event.diagnosis, event.action) for event in result.events] == [("hang", "on-hang")]
    np.testing.assert_array_equal(result.predictions, model.predict(u[:40]))


def test_a_stream_goes_on_from_where_its_device_failed():
    model, u, y = scenarios.trained(1)
    link, device = scenarios.simulated("detect")
    link.plan(33, lambda: vars(link).update(mute=True, needs_power=True))  # a sample here has two words
    controller = hwres.Controller(device, model)
    failed = controller.run(u[:40], y[:40])
    assert (failed.steps, failed.events[-1].action) == (16, "fail")
    link.power_cycle()
    np.testing.assert_array_equal(
        controller.run(u[16:40], y[16:40]).predictions, model.predict(u[:40], y[:40])[16:]
    )


@pytest.mark.parametrize("protection", ["none", "detect", "correct"])
def test_flips_anywhere_in_the_node_are_survived(protection):
    model, u, y = scenarios.trained(1)
    link, device = scenarios.simulated(protection)
    rng = np.random.default_rng(5)
    for step in range(2, 150, 5):
        site = link.inner.sites[rng.integers(len(link.inner.sites))]
        word = f":{rng.integers(min(site.words, 64))}" if site.memory else ""
        device.inject(f"flip:{site.name}{word}:{rng.integers(site.width)}@{step}+{rng.integers(150)}")
    result = hwres.Controller(device, model, recovery="prune").run(u[:150], y[:150])
    assert result.events
    assert result.pruned == []
    np.testing.assert_array_equal(result.predictions, model.predict(u[:150], y[:150]))


def test_memory_does_not_grow_with_the_stream(henon):
    model, u = henon
    with hwres.connect("model") as device:
        controller = hwres.Controller(device, model)
        controller.run(np.tile(u, (4, 1)) if u.ndim > 1 else np.tile(u, 4))
        tracemalloc.start()
        sizes = []
        for _ in range(2):
            for _ in range(30):
                controller.run(u)
            sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert sizes[1] - sizes[0] < 20_000


@pytest.mark.parametrize(
    "options", [{"recovery": "mend"}, {"check": "some"}, {"check": "audit", "recovery": "none"}]
)
def test_bad_options_are_refused(henon, options):
    with hwres.connect("model") as device, pytest.raises(BadInput):
        hwres.Controller(device, henon[0], **options)


def test_a_device_that_runs_past_the_end_of_a_request_is_rewound(henon):
    model, u = henon
    with hwres.connect("sim", protection="none") as device:
        device.inject("flip:u_deframe.u_length.a_q:5@16+3")
        device.inject("flip:state:0:0@24")  # ends the request there, at 23 bytes
        result = hwres.Controller(device, model).run(u[:40])
    np.testing.assert_array_equal(result.predictions, model.predict(u[:40]))


def test_a_live_row_of_a_dataframe_is_read_by_its_names():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    model = hwres.train(frame, frame["a"] - 2 * frame["b"], neurons=10)
    controller, shuffled = (
        hwres.Controller(hwres.connect("model"), model),
        frame.assign(c="x")[["c", "b", "a"]],
    )
    rows = [shuffled.iloc[0], shuffled.iloc[[1]], frame.to_numpy()[2]]
    assert [controller.step(row).predictions[0] for row in rows] == model.predict(frame[:3]).tolist()


def test_a_forecaster_of_its_own_input_goes_from_steps_back_to_a_run():
    u, y = task("henon", 300)
    model = hwres.train(u, y, neurons=12, feedback="measured")
    controller = hwres.Controller(hwres.connect("model"), model)
    results = [controller.run(u[:100], y[:100])]
    results += [controller.step(u[t], y[t - 1]) for t in range(100, 110)]
    results.append(controller.run(u[110:], y[110:]))
    np.testing.assert_array_equal(np.concatenate([each.predictions for each in results]), model.predict(u, y))


def test_a_run_after_steps_takes_the_late_target_of_its_first_row():
    u, y = task("narma10", 300)
    model = hwres.train(u, y, neurons=12, feedback="measured")
    controller = hwres.Controller(hwres.connect("model"), model)
    controller.step(u[0])
    with pytest.raises(BadInput, match="row 1 needs the target of row 0"):
        controller.run(u[1:], y[1:])
    result = controller.run(u[1:], y[1:], measured=y[:1])
    np.testing.assert_array_equal(result.predictions, model.predict(u, y)[1:])


def test_an_interrupted_run_is_taken_up_from_its_last_row():
    def interrupt(event):

        raise KeyboardInterrupt

    u, y = task("narma10", 300)
    model = hwres.train(u, y, neurons=12, feedback="measured", smooth=1.5)
    device = hwres.connect("model")
    device.inject("flip:state:3:14@40")
    controller = hwres.Controller(device, model, on_event=interrupt)
    with pytest.raises(KeyboardInterrupt):
        controller.run(u, y)
    done = controller.context.position
    assert 0 < done < len(u)
    np.testing.assert_array_equal(controller.run(u[done:], y[done:]).predictions, model.predict(u, y)[done:])


@pytest.mark.parametrize("step", [4_000, 40_000])
def test_a_model_with_a_slow_leak_keeps_its_accuracy_straight_after_a_prune(step):
    u, y = task("mackey-glass", step + 300)
    model = hwres.train(u[:3000], y[:3000], neurons=30, leak=0.002, spectral_radius=0.99)
    device = hwres.connect("model")
    device.inject(f"low:neuron:3@{step}")
    result = hwres.Controller(device, model, recovery="prune").run(u)
    assert result.pruned == [3]
    best = nrmse(result.model.predict(u)[step:], y[step:])
    assert nrmse(result.predictions[step:], y[step:]) < 1.05 * best

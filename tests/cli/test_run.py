"""`hwres run`, `emulate` and `demo`, as users call them."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext

import numpy as np
import pytest

import hwres
from hwres.data.tasks import task
from hwres.records.events import read_events
from tests.device.benches import emulated

HWRES = [sys.executable, "-m", "hwres"]


@pytest.fixture
def files(cli, tmp_path, monkeypatch):
    """A series with a time column, and a model of it, in the working folder."""
    monkeypatch.chdir(tmp_path)
    values = task("henon", 400)[0].ravel()
    times = np.datetime64("2026-01-01T00:00") + np.arange(400)
    (tmp_path / "d.csv").write_text(
        "when,x\n" + "".join(f"{t},{v!r}\n" for t, v in zip(times, values.tolist(), strict=True))
    )
    assert cli("train", "d.csv", "-o", "m.npz", "--neurons", 20).code == 0
    return values


def table(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def column(rows, name):
    return np.array([float(row[name] or "nan") for row in rows])


def test_run_writes_the_device_s_predictions_and_their_error(cli, files):
    done = cli(
        "run",
        "m.npz",
        "d.csv",
        "--fault",
        "crash:neuron:3@200",
        "--out",
        "p.csv",
        "--report",
        "r.html",
        "--json",
    )
    rows, model = table("p.csv"), hwres.load("m.npz")
    assert ",".join(rows[0]) == "step,target,prediction,valid,checked,clipped,when,filled,warming,degraded"
    assert rows[7]["when"] == "2026-01-01T00:07"
    np.testing.assert_array_equal(column(rows, "prediction"), model.predict(files).ravel())
    np.testing.assert_array_equal(column(rows, "target")[:-1], files[1:])
    target, prediction = files[1 + model.washout :], column(rows, "prediction")[model.washout : -1]
    assert done.json["nrmse"] == pytest.approx(np.sqrt(np.mean((target - prediction) ** 2)) / target.std())
    assert (done.json["steps"], done.json["states_checked"], done.json["pruned"]) == (400, 8000, [])
    assert [(e["step"], e["diagnosis"], e["neurons"], e["action"]) for e in done.json["events"]] == [
        (200, "dead", [3], "move")
    ]
    with open("r.html", encoding="utf-8") as page:
        assert "crash:neuron:3@200" in page.read()


def test_a_failed_device_exits_1_and_keeps_the_rows_so_far(cli, files):
    done = cli("run", "m.npz", "d.csv", "--fault", "stuck1:sum_q:20@300", "--out", "p.csv", "--json")
    assert (done.code, done.json["steps"], len(table("p.csv"))) == (1, 300, 300)
    assert "failed at step 300" in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fault", "crash:neuron:20@5"], "0 to 19"),
        (["--fault", "crash:neuron:2@400"], "never happen"),
        (["--fault", "crash"], "write KIND"),
        (["--device", "/dev/no-such-port"], "not sim, model, bitstream or a port"),
        (["--device", "model", "--protection", "correct"], "no protection"),
        (["--out", "d.csv"], "also an input"),
        (["--out", "-", "--json"], "share stdout"),
        (["--state", "s", "--out", "s/events.jsonl"], "the same file"),
        (["--rtl", "."], "hwres_node.sv"),
    ],
)
def test_bad_input_exits_2_with_one_line(cli, files, options, cause):
    done = cli("run", "m.npz", "d.csv", *options)
    assert (done.code, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


def test_live_rows_are_answered_before_the_next_arrives(files):
    expected = hwres.load("m.npz").predict(files[:20]).ravel()
    command = [*HWRES, "run", "m.npz", "-", "--fault", "low:neuron:1@10"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as process:
        for step, value in enumerate(files[:20].tolist()):
            print(value, file=process.stdin)
            if step == 0:
                assert process.stdout.readline().startswith("step,target,prediction")
            assert process.stdout.readline().split(",")[:4] == [
                str(step),
                "",
                repr(float(expected[step])),
                "1",
            ]
    assert process.returncode == 0


def test_live_rows_score_as_the_file_does(cli, files):
    with open("d.csv") as file:
        live = cli("run", "m.npz", "-", "--device", "model", "--json", stdin=file.read())
    assert live.json["nrmse"] == pytest.approx(
        cli("run", "m.npz", "d.csv", "--device", "model", "--json").json["nrmse"]
    )


def test_a_killed_run_resumes_with_no_row_or_event_lost_or_doubled(cli, files, tmp_path):
    np.save("long.npy", np.tile(files, 20))
    faults = [
        f"--fault={spec}" for spec in ("crash:neuron:3@100", "flip:state:5:14@300", "low:neuron:7@7000")
    ]
    command = ["run", "m.npz", "long.npy", "--recovery", "prune", *faults, "--json"]
    whole = cli(*command, "--out", "whole.csv")
    command += ["--out", "p.csv", "--state", "s"]
    for lines in (500, 2000):
        with subprocess.Popen(
            [*HWRES, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            while not os.path.exists("p.csv") or (tmp_path / "p.csv").read_text().count("\n") < lines:
                assert process.poll() is None
                time.sleep(0.002)
            process.send_signal(signal.SIGKILL)
    resumed = cli(*command)
    assert "resuming at step" in resumed.stderr
    assert (tmp_path / "p.csv").read_text() == (tmp_path / "whole.csv").read_text()
    assert resumed.json["nrmse"] == pytest.approx(whole.json["nrmse"])
    assert [(e.step, e.action) for e in read_events("s") if e.action != "warn"] == [
        (100, "prune"),
        (300, "retry"),
        (7000, "prune"),
    ]
    assert hwres.load("s/model.npz").pruned_neurons == [3, 7]


def test_a_log_line_that_a_kill_cut_short_is_finished(cli, files, tmp_path):
    command = ["run", "m.npz", "d.csv", "--device", "model", "--fault", "crash:neuron:3@390", "--state", "s"]
    cli(*command)
    log = tmp_path / "s" / "events.jsonl"
    whole = log.read_bytes()
    log.write_bytes(whole[:25])
    assert cli(*command).code == 0
    assert log.read_bytes() == whole


def test_a_state_folder_refuses_other_data_and_other_models(cli, files):
    cli("run", "m.npz", "d.csv", "--device", "model", "--state", "s")
    np.save("other.npy", files[::-1])
    assert "other data" in cli("run", "m.npz", "other.npy", "--device", "model", "--state", "s").stderr
    hwres.load("m.npz").pruned([1]).save("other.npz")
    assert "another model" in cli("run", "other.npz", "d.csv", "--device", "model", "--state", "s").stderr


@pytest.mark.parametrize("backend", ["sim", "model"])
def test_the_loop_runs_through_a_serial_port_and_leaves_no_fault_behind(cli, files, backend):
    with emulated("--backend", backend) as port:
        faulty = cli(
            "run",
            "m.npz",
            "d.csv",
            "--device",
            port,
            "--fault",
            "low:neuron:3@99",
            "--recovery",
            "prune",
            "--json",
        )
        healthy = cli("run", "m.npz", "d.csv", "--device", port, "--json")
        conflict = cli("run", "m.npz", "d.csv", "--device", port, "--protection", "correct")
    assert (faulty.json["pruned"], healthy.json["events"]) == ([3], [])
    assert conflict.code == 2
    assert "protection" in conflict.stderr


def test_a_port_that_vanishes_and_returns_loses_no_step(files, tmp_path):
    model, link = hwres.load("m.npz"), tmp_path / "port"
    with emulated("--backend", "model") as second:
        with emulated("--backend", "model") as first:
            link.symlink_to(first)
            controller = hwres.Controller(hwres.connect(str(link)), model)
            controller.run(files[:100])
        link.unlink()
        link.symlink_to(second)
        result = controller.run(files[100:])
        controller.device.close()
    assert [(event.diagnosis, event.action) for event in result.events] == [("link", "reconnect")]
    np.testing.assert_array_equal(result.predictions, model.predict(files)[100:])


def test_a_port_on_which_nothing_answers_exits_2(cli, files):
    near, far = os.openpty()
    done = cli("run", "m.npz", "d.csv", "--device", os.ttyname(far))
    os.close(near)
    os.close(far)
    assert done.code == 2
    assert "no hwres device answers" in done.stderr


@pytest.mark.parametrize("serial", [False, True])
def test_the_car_trace_recovers_to_within_five_percent(cli, shared_data, tmp_path, serial):
    data, path = shared_data / "lte" / "car.csv", tmp_path / "car.npz"
    assert cli("train", data, "--target", "DL_bitrate", "-o", path).code == 0
    kinds = [
        "crash:neuron:{}",
        "low:neuron:{}",
        "high:neuron:{}",
        "byzantine:neuron:{}",
        "stuck1:state:{}:0-9",
    ]
    faults = [f"--fault={kinds[n % 5].format(9 * n + 4)}@{300 + 10 * n}" for n in range(10)]
    healthy = cli("run", path, data, "--device", "model", "--json").json
    with emulated() if serial else nullcontext("sim") as device:
        recovered = cli("run", path, data, "--device", device, "--recovery", "prune", *faults, "--json").json
    print(json.dumps({"healthy": healthy["nrmse"], "recovered": recovered["nrmse"]}))
    assert recovered["pruned"] == [9 * n + 4 for n in range(10)]
    assert recovered["nrmse"] < 1.05 * healthy["nrmse"]


def test_the_demo_finds_exactly_the_ten(cli, tmp_path):
    done = cli("demo", "-o", tmp_path, "--json")
    errors = done.json["nrmse"]
    assert (done.code, len(done.json["injected"]), done.json["pruned"]) == (0, 10, done.json["injected"])
    assert errors["recovered"] < 1.2 * errors["healthy"] < errors["faulty"] / 10
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (page.count("<svg"), "http" in page.replace("http-equiv", "")) == (3, False)

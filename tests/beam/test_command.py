"""`hwres beam`, as it is typed."""

import signal
import subprocess
import sys

import pytest

import hwres
from hwres.boards.records import board_hardware
from hwres.compiler.image import compile_model
from hwres.protocol.table import Column
from hwres.records.beam import read_log
from tests.device.benches import emulated

BEAM = ["--flux", "1e4", "--sigma-ff", "1e-14", "--sigma-ram", "1e-14", "--upsets", "60", "--spacing", "20"]


def test_without_a_device_it_simulates_and_says_what_is_not_covered(cli, model_file, tmp_path):
    done = cli("beam", model_file, "henon", *BEAM, "--report", tmp_path / "page.html", "--json")
    assert done.code == 0
    assert done.json["rates"]["failure"]["hours_between"]["value"] is None
    assert done.json["rates"]["failure"]["hours_between"]["low"] > 0
    assert "configuration memory" in done.json["notes"][0]
    assert "configuration memory" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--flux", "nan"], "flux"),
        (["--flux", "1e15"], "upsets a step"),
        (["--sigma-ff", "0", "--sigma-ram", "0"], "both cross-sections"),
        (["--sigma-ram", "-1"], "--sigma-ram"),
    ],
)
def test_an_impossible_beam_is_refused(cli, model_file, more, cause):
    done = cli("beam", model_file, "henon", *BEAM, *more)
    assert done.code == 2
    assert cause in done.stderr


def test_the_emulator_can_be_upset(cli):
    with emulated("--upset-rate", "1e-4") as port, hwres.connect(port) as device:
        device.driver.write(Column.PROGRAM, 0, [0] * 8000)
        assert any(device.driver.read(Column.PROGRAM, 0, 8000).any() for _ in range(200))
    assert cli("emulate", "--backend", "model", "--upset-rate", "1e-4").code == 2


def test_the_recorder_never_appends_to_a_foreign_file(cli, model_file, tmp_path):
    (tmp_path / "notes").write_text("run 7: xenon")
    assert cli("beam", model_file, "henon", "--device=model", "--log", tmp_path / "notes").code == 2
    assert (tmp_path / "notes").read_text() == "run 7: xenon"


def test_with_a_port_it_records_until_ctrl_c_and_then_scans(cli, model_file, board, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "hwres.cli.beam.note", lambda text: "ready for beam" in text and signal.raise_signal(signal.SIGINT)
    )
    with board() as (port, _):
        done = cli("beam", model_file, "henon", "--device", port, "--log", tmp_path / "log", "--json")
    assert (done.code, done.json["steps"], done.json["busy"]) == (0, 128, None)
    assert [entry.kind for entry in read_log(tmp_path / "log")][-2:] == ["scan", "stop"]


def test_the_log_of_a_killed_recorder_can_be_analysed(cli, model_file, board, tmp_path):
    log = tmp_path / "run.jsonl"
    with board(rate=1e-3) as (port, _):
        words = ["beam", model_file, "henon", "--device", port, "--log", log, "--scan-every", "0.05"]
        with subprocess.Popen([sys.executable, "-m", "hwres", *words], stderr=subprocess.PIPE) as recorder:
            try:
                next(line for line in recorder.stderr if b"ready for beam" in line)
                while sum(entry.kind == "scan" and entry.seconds > 0 for entry in read_log(log)) < 2:
                    assert recorder.stderr.readline()
            finally:
                recorder.kill()
    found = cli("beam", "analyse", log, "--fluence", "1e7", "--json").json["runs"][0]["cross_sections"]
    assert 0 < found["memory"]["events"] <= sum(entry.kind == "memory" for entry in read_log(log))


def test_with_a_board_the_recorder_says_how_busy_the_core_was(cli, model_file, tmp_path):
    options = "--device", "model", "--board", "icebreaker", "--seconds", 0.2, "--log", tmp_path / "log"
    done = cli("beam", "record", model_file, "henon", *options, "--json").json
    cycles = compile_model(hwres.load(model_file), board_hardware("icebreaker")).cycles
    live_cycles = 29.25e6 * (done["seconds"] - done["dead_seconds"])
    assert done["busy"] == pytest.approx(done["steps"] * cycles / live_cycles)

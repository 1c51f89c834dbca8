"""What format 1 stored must open whole in every later version. Never regenerate these fixtures."""

import io
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hwres
from hwres.boards.records import find_board
from hwres.cli.output import plain
from hwres.records.events import read_events

STORED = Path(__file__).parent / "fixtures" / "format1"


def predictions(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=2)


def test_a_model_file_predicts_what_it_did_and_can_still_be_refitted():
    model, series = hwres.load(STORED / "model.npz"), np.loadtxt(STORED / "series.csv", skiprows=1)
    np.testing.assert_array_equal(
        model.predict(series[:120]).ravel(), predictions(STORED / "predictions.csv")[:120]
    )
    assert (
        model.pruned([7]).validation_nrmse < 1.1 * hwres.load(STORED / "state" / "model.npz").validation_nrmse
    )


def test_an_event_log_reads_whole():
    assert [
        (e.step, e.diagnosis, e.neurons, e.action) for e in read_events(STORED / "state") if e.neurons
    ] == [
        (50, "dead", [3], "move"),
        (120, "dead", [7], "prune"),
        (150, "transient", [1], "retry"),
    ]


def test_a_state_folder_resumes(cli, tmp_path):
    state, out = shutil.copytree(STORED / "state", tmp_path / "state"), tmp_path / "rest.csv"
    done = cli(
        "run",
        STORED / "model.npz",
        STORED / "series.csv",
        "--device",
        "model",
        "--state",
        state,
        "--out",
        out,
    )
    assert done.code == 0
    np.testing.assert_array_equal(predictions(out), predictions(STORED / "predictions.csv")[200:])


def test_a_campaign_is_replayed_although_the_rtl_has_changed_since(cli):
    rows = pd.read_parquet(STORED / "campaign" / "results")
    stored = rows[rows["outcome"] == "corrupt"].iloc[0]
    done = cli("replay", STORED / "campaign", stored.id, "--json")
    assert "another release" in done.stderr
    assert (done.code, done.json["spec"], done.json["max_error"]) == (0, stored.spec, stored.max_error)


def test_a_beam_log_is_analysed(cli):
    done = cli("beam", "analyse", STORED / "beam.jsonl", "--fluence", 1e7, "--let", 20, "--json")
    sections = done.json["runs"][0]["cross_sections"]
    assert (sections["memory"]["events"], sections["error"]["events"]) == (8, 1)
    assert sections["memory"]["sigma"]["value"] == pytest.approx(8 / 61_696 / 1e7, rel=0.02)


def test_a_fleet_plan_finds_its_data_and_serves_what_it_did(cli):
    """The plan names its data under /home/user/site, from where both have moved."""
    done = cli("fleet", "run", STORED / "fleet" / "plan", "--fail", "south@70-90", "--out", "-")
    assert done.code == 0
    served = pd.read_csv(io.StringIO(done.stdout))
    before = pd.read_csv(STORED / "fleet" / "rows.csv")
    pd.testing.assert_frame_equal(served[before.columns], before, check_exact=True)


def test_a_forecaster_forecasts_what_it_did(cli):
    folder = STORED / "forecaster"
    done = cli("forecast", folder / "wear.csv", "--load", folder / "forecaster.json", "--out", "-")
    before = pd.read_csv(folder / "forecasts.csv")
    np.testing.assert_allclose(pd.read_csv(io.StringIO(done.stdout)).forecast, before.forecast, rtol=1e-12)


def test_a_build_folder_can_be_flashed(cli):
    done = cli("flash", STORED / "build", "--dry-run", "--json")
    assert (done.json["board"], done.json["baud"]) == ("stm32f405", 1_000_000)
    assert str(STORED / "build" / "hwres.bin") in done.json["command"]


def test_a_board_file_keeps_every_key_and_sizes_a_core(cli, tmp_path):
    written = tomllib.loads((STORED / "board.toml").read_text())

    def picked(record, keys):
        return {
            key: picked(record[key], value) if isinstance(value, dict) else record[key]
            for key, value in keys.items()
        }

    assert picked(plain(find_board(STORED / "board.toml")), written) == written
    cli("export", STORED / "model.npz", "-o", tmp_path, "--format=verilog", "--board", STORED / "board.toml")
    assert ".LANES(8)" in (tmp_path / "reservoir_top.sv").read_text()

"""What format 1 stored must open whole in every later version. Never regenerate these fixtures."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import hwres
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

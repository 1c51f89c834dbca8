"""`hwres forecast` as a user runs it, on each kind of input."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest

from hwres.records.events import Event, as_lines

QUICK = ("--no-boosting", "--json")


@pytest.fixture
def plant(tmp_path):
    """Wear depends on load and on the maker. The last row's is not known."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"load": rng.uniform(0, 4, 400), "maker": rng.choice(["=acme", "bolt"], 400)})
    frame["load_kw"] = frame["load"] * 1000
    frame["wear"] = frame["load"] ** 2 + 5 * (frame.maker == "bolt") + rng.normal(0, 0.1, 400)
    frame.loc[399] = [2.0, "bolt", 2000.0, np.nan]
    frame.to_csv(tmp_path / "plant.csv", index=False)
    return tmp_path / "plant.csv"


def test_the_errors_are_those_of_the_rows_written(cli, plant, tmp_path, need_module):
    need_module("sklearn")
    result = cli("forecast", plant, "--target", "wear", "--out", tmp_path / "out.csv", "--json").json
    written, frame = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(plant)
    errors = (written.forecast - written.actual).abs()
    median = frame.wear.drop(written.line - 2).median()
    assert (result["mae"], result["max_error"]) == pytest.approx((errors.mean(), errors.max()))
    assert result["baseline_mae"] == pytest.approx((written.actual - median).abs().mean())
    assert max(result["mae"], result["boosting_mae"]) < result["baseline_mae"] / 5
    assert result["forecasts"] == [{"line": 401, "forecast": pytest.approx(9, abs=1)}]


def test_a_saved_forecaster_forecasts_rows_without_the_target(cli, plant, tmp_path):
    fitted = cli("forecast", plant, "--target", "wear", "--save", tmp_path / "f.json", *QUICK).json
    (tmp_path / "new.csv").write_text("MAKER;load_kw;load\nbolt;2000;2\nunheard of;;1\n")
    done = cli("forecast", tmp_path / "new.csv", "--load", tmp_path / "f.json", "--out", "-")
    first, second = pd.read_csv(io.StringIO(done.stdout)).forecast
    assert first == pytest.approx(fitted["forecasts"][0]["forecast"])
    assert np.isfinite(second)
    # load_kw repeats load, and each maker's flag the other's.
    assert (
        len(json.loads((tmp_path / "f.json").read_text())["forecaster"]["estimator"]["features"]["kept"]) == 2
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "is truncated"),
        (lambda text: "{}", "not an hwres forecaster"),
        (lambda text: text.replace('"format":1', '"format":2'), "has format 2"),
        (lambda text: text.replace('"output":[', '"output":[0,'), "is damaged"),
    ],
)
def test_a_bad_forecaster_file_is_refused(cli, plant, tmp_path, damage, message):
    path = tmp_path / "f.json"
    cli("forecast", plant, "--target", "wear", "--split", 0.1, "--save", path, *QUICK)
    path.write_text(damage(path.read_text()))
    done = cli("forecast", plant, "--load", path)
    assert done.code == 2
    assert message in done.stderr


def test_without_scikit_learn_the_extra_names_itself(cli, plant, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.ensemble", None)
    done = cli("forecast", plant, "--target", "wear", "--json")
    assert (done.code, done.json["boosting_mae"]) == (0, None)
    assert "'learn' extra" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "with --target"),
        (["--target", "maker"], "line 2: "),
        (["--target", "wear", "--inputs", "wear"], "cannot also be an input"),
        (["--target", "wear", "--split", 1], "--split"),
        (["--target", "duration"], "'start' and 'end'"),
    ],
)
def test_a_bad_option_gets_one_line(cli, plant, options, message):
    done = cli("forecast", plant, *options)
    assert (done.code, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


def test_a_dated_table_is_tested_on_its_latest_rows_and_uses_earlier_values(cli, tmp_path):
    frame = pd.DataFrame(
        {"date": pd.date_range("2020-01-01", periods=600), "level": np.sin(np.arange(600) / 9)}
    )
    frame.sample(frac=1, random_state=0).to_csv(tmp_path / "a.csv", index=False)
    result = cli("forecast", tmp_path / "a.csv", "--target", "level", "-o", tmp_path / "o.csv", *QUICK).json
    assert pd.read_csv(tmp_path / "o.csv").actual.tolist() == pytest.approx(frame.level[420:].tolist())
    assert result["mae"] < result["running_median_mae"] / 3


def test_a_state_folder_gives_the_steps_to_the_next_event(cli, tmp_path):
    diagnoses = np.random.default_rng(0).choice(["upset", "stuck"], 121).tolist()
    steps = np.cumsum([0, *(10 if diagnosis == "stuck" else 200 for diagnosis in diagnoses)]).tolist()
    events = [
        Event(step, diagnosis, [3], "restore") for step, diagnosis in zip(steps, diagnoses, strict=False)
    ]
    (tmp_path / "events.jsonl").write_bytes(as_lines(events))
    result = cli("forecast", tmp_path, *QUICK).json
    assert result["mae"] < result["baseline_mae"] / 4
    assert result["forecasts"][0]["forecast"] == pytest.approx(steps[-1] - steps[-2], rel=0.4)
    assert cli("forecast", tmp_path, "--out", tmp_path / "events.jsonl").code == 2
    (tmp_path / "events.jsonl").write_bytes(as_lines(events[:5]))
    assert "4, and at least 20 are needed" in cli("forecast", tmp_path).stderr


def test_a_real_campaign_is_forecast_and_ranked(cli, tmp_path):
    assert cli("train", "mso", "-o", tmp_path / "m.npz", "--neurons", 30).code == 0
    options = ("--faults", 1500, "--engine", "model", "--sites", "state", "--window", 32, "--jobs", 1)
    ran = cli("campaign", tmp_path / "m.npz", "mso", "-o", tmp_path / "c", "--protection", "none", *options)
    assert ran.code == 0, ran.stderr
    result = cli("forecast", tmp_path / "c", *QUICK).json
    assert (result["kind"], result["rows"]) == ("campaign", 1500)
    assert result["mae"] < 0.75 * result["baseline_mae"]
    assert result["risk_auc"] > 0.9


def test_public_alarm_durations_are_forecast_a_quarter_better_than_by_the_median(cli, shared_data):
    result = cli("forecast", shared_data / "alarms.csv", *QUICK).json
    assert result["baseline_mae"] == pytest.approx(1.20, abs=0.01)
    assert result["mae"] < 0.75 * result["baseline_mae"]


def test_the_median_is_the_forecast_where_the_perceptron_loses_to_it(cli, tmp_path):
    """The relation between load and wear reverses in the rows that test."""
    load = np.random.default_rng(0).uniform(-1, 1, 200)
    wear = np.where(np.arange(200) < 140, load, -load)
    days = pd.date_range("2020-01-01", periods=200)
    data, saved, out = (tmp_path / name for name in ("wear.csv", "f.json", "out.csv"))
    pd.DataFrame({"day": days, "load": load, "wear": wear}).to_csv(data, index=False)
    done = cli("forecast", data, "--target", "wear", "--save", saved, "--out", out, *QUICK)
    assert done.json["perceptron_mae"] > done.json["mae"] == pytest.approx(done.json["baseline_mae"])
    assert "worse than the median" in done.stderr
    assert pd.read_csv(out).forecast.to_numpy() == pytest.approx(np.median(wear[:140]))
    assert cli("forecast", data, "--load", saved, "--json").json["method"] == "median"


def test_a_saved_forecaster_says_when_it_loses_to_the_median_on_other_data(cli, plant, tmp_path):
    cli("forecast", plant, "--target", "wear", "--save", tmp_path / "f.json", *QUICK)
    frame = pd.read_csv(plant)
    frame.assign(wear=16 - frame.wear).to_csv(plant, index=False)
    assert "do worse than the median:" in cli("forecast", plant, "--load", tmp_path / "f.json").stderr

"""`hwres run --state`: nothing is overwritten or mixed, and a resumed stream is the unbroken one."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hwres
from hwres.control.checkpoint import Progress, open_state
from hwres.control.context import Context
from hwres.data.tasks import task
from hwres.files import growing_file

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format1"
U, Y = (values.ravel() for values in task("narma10", 400))


def write_data(rows, targets=Y):
    pd.DataFrame({"u": U[:rows], "y": targets[:rows]}).to_csv("d.csv", index=False)


def read(path):
    return pd.read_csv(path)


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """`run(rows, *options)` runs the first rows of the data. whole.csv has the unbroken stream."""
    (tmp_path / "job").mkdir()
    monkeypatch.chdir(tmp_path / "job")
    write_data(400)
    cli("train", "d.csv", "--inputs=u", "--target=y", "--feedback=measured", "--neurons=12", "-o", "m.npz")
    assert cli("run", "m.npz", "d.csv", "--device=model", "-o", "whole.csv").code == 0

    def run(rows, *options, targets=Y):
        write_data(rows, targets)
        return cli("run", "m.npz", "d.csv", "--device=model", "--state=st", *options)

    return run


def test_a_moved_folder_and_a_renamed_output_are_continued(run, tmp_path, monkeypatch):
    run(200, "-o", "out.csv")
    monkeypatch.chdir((tmp_path / "job").rename(tmp_path / "moved"))
    assert run(300, "-o", "out.csv").code == 0
    Path("out.csv").rename("renamed.csv")
    assert run(400, "-o", "renamed.csv").code == 0
    assert_array_equal(read("renamed.csv").prediction, read("whole.csv").prediction)


@pytest.mark.parametrize("between", [[], ["-o", "other.csv"], ["-o", "-"]])
def test_an_output_is_continued_after_a_resume_without_it_unless_it_would_have_a_gap(run, between):
    run(100, "-o", "out.csv")
    run(100, *between)
    assert run(200, "-o", "out.csv").code == 0
    assert read("out.csv").step.tolist() == list(range(200))
    assert run(300, *between).code == 0
    write_data(400)
    before = snapshot()
    refused = run(400, "-o", "out.csv")
    assert (refused.code, "name another file" in refused.stderr) == (2, True)
    assert snapshot() == before


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "notes\n",
        lambda text: text[:-9],
        lambda text: text.replace(",1,1,", ",0,1,", 1),
        lambda text: "",
    ],
)
def test_an_output_with_other_content_is_refused_and_left_alone(run, change):
    run(100, "-o", "out.csv")
    Path("out.csv").write_text(changed := change(Path("out.csv").read_text()))
    assert run(200, "-o", "out.csv").code == 2
    assert Path("out.csv").read_text() == changed


def test_a_new_output_survives_a_kill_before_its_first_checkpoint(run):
    run(100)
    checkpoint = Path("st/checkpoint.npz").read_bytes()
    run(150, "-o", "rest.csv")
    Path("st/checkpoint.npz").write_bytes(checkpoint)
    assert run(200, "-o", "rest.csv").code == 0
    assert read("rest.csv").step.tolist() == list(range(100, 200))


def test_rows_with_other_columns_are_not_appended(run, cli):
    run(100, "-o", "out.csv")
    before = snapshot()
    rows = "when,u,y\n2026-01-01,0.1,0.2\n"
    refused = cli("run", "m.npz", "-", "--device=model", "--state=st", "-o", "out.csv", stdin=rows)
    assert (refused.code, "has the columns" in refused.stderr) == (2, True)
    assert snapshot() == before


def test_a_second_run_with_the_same_output_is_refused(run):
    before = Path("whole.csv").read_bytes()
    with growing_file("whole.csv"):
        refused = run(100, "-o", "whole.csv")
    assert (refused.code, "another command is writing" in refused.stderr) == (2, True)
    assert Path("whole.csv").read_bytes() == before


def test_other_earlier_targets_are_refused(run):
    run(100)
    refused = run(200, targets=np.where(np.arange(400) == 40, 0.5, Y))
    assert (refused.code, "other targets" in refused.stderr) == (2, True)


def in_other_units(model):
    return replace(model, output_scaling=replace(model.output_scaling, span=1000 * model.output_scaling.span))


@pytest.mark.parametrize("change", [in_other_units, lambda model: replace(model, smooth=2.0)])
def test_a_model_with_the_same_weights_and_another_encoding_is_refused(run, change):
    run(100)
    change(hwres.load("m.npz")).save("m.npz")
    assert "another model" in run(200).stderr


def test_the_report_covers_the_whole_stream_and_is_the_same_when_the_command_is_repeated(run):
    options = ["--fault=crash:neuron:3@50", "--report=r.html"]
    run(100, *options)
    run(200, *options)
    page = Path("r.html").read_text()
    assert ("dead" in page, "plots lack" in page) == (True, False)
    Path("r.html").unlink()
    assert run(200, *options).code == 0
    assert Path("r.html").read_text() == page


def test_a_report_is_not_replaced_by_one_with_nothing_to_plot(run):
    run(100)
    Path("r.html").write_text("an earlier report")
    assert run(100, "--report=r.html").code == 0
    assert Path("r.html").read_text() == "an earlier report"


def test_a_resume_removes_the_scratch_files_of_a_kill(run):
    run(100)
    (scratch := Path("st/.0123456789ab.partial.npz")).touch()
    run(100)
    assert not scratch.exists()


@pytest.mark.parametrize("check", ["all", "audit"])
@pytest.mark.parametrize("unrepaired", ["--recovery=none", "--detector=minus-one"])
def test_a_resume_after_unrepaired_faults_returns_to_the_fault_free_trajectory(run, unrepaired, check):
    run(100, "-o", "out.csv", unrepaired, "--fault=high:neuron:3@90")
    run(120, "-o", "out.csv", unrepaired, "--fault=high:neuron:3@90")
    run(200, "-o", "out.csv", "--check", check)
    rows = read("out.csv")
    wrong = rows.prediction != read("whole.csv").prediction[:200]
    assert wrong[90:120].any()
    assert not rows.valid[wrong].any()
    assert rows.valid[120:].all()


def test_every_field_of_a_context_comes_back_from_a_checkpoint(run):
    model = hwres.load("m.npz")
    start = Context.start(model)
    placement = replace(
        start.placement, bad_cells=frozenset({np.int64(3)}), bad_words=frozenset({7, 9}), moves=2
    )
    saved = replace(start, placement=placement, position=9, intact=False, fault_free_state=start.state + 1)
    with open_state("st", model) as state:
        state.save(saved, Progress(), [])
        loaded = state.load()[0]
    for name in vars(saved).keys() - {"model", "history"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(saved, name), name)


@pytest.fixture
def format_1(cli, tmp_path, monkeypatch):
    """Resumes a folder of 0.1.0 that wrote 200 rows to out.csv, and was then moved."""
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    lines = Path("predictions.csv").read_text().splitlines(keepends=True)
    Path("out.csv").write_text("".join(lines[:205]))

    def resume(**changes):
        with np.load("state/checkpoint.npz") as stored:
            arrays = dict(stored)
        facts = json.loads(arrays.pop("facts").item()) | changes
        facts["progress"] |= {"out": "/elsewhere/out.csv", "out_bytes": len("".join(lines[:201]))}
        np.savez("state/checkpoint.npz", facts=json.dumps(facts), **arrays)
        return cli("run", "model.npz", "series.csv", "--device=model", "--state=state", "-o", "out.csv")

    return resume


def test_an_output_of_format_1_is_continued_in_its_own_columns(format_1):
    assert format_1().code == 0
    assert Path("out.csv").read_text() == Path("predictions.csv").read_text()


def test_a_stream_of_format_1_that_was_off_course_has_no_more_valid_rows(format_1):
    assert format_1(intact=False).code == 0
    assert not read("out.csv").valid[200:].any()


def test_a_folder_of_format_1_refuses_a_model_in_other_units(format_1):
    in_other_units(hwres.load("model.npz")).save("model.npz")
    assert "another model" in format_1().stderr

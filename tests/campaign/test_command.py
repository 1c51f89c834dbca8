"""`hwres campaign` and `hwres replay`, as a user runs them."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

from hwres.campaign.options import Options
from hwres.campaign.runner import run_campaign
from tests.campaign.conftest import SMALL, results


def test_the_summary_counts_the_rows_that_were_written(campaign, tmp_path):
    found = campaign("--faults", 300, "--kinds", "flip,mbu,crash", "--json").json
    rows = results(tmp_path / "out")
    assert list(rows["id"]) == list(range(300)) == list(range(found["faults"]))
    assert {name: count for name, count in found["outcomes"].items() if count} == dict(
        rows["outcome"].value_counts()
    )
    failed = rows["outcome"].isin(["corrupt", "hang"])
    assert found["silent"] == (failed & ~rows["alarm"] & ~rows["rejected"]).sum() > 0
    assert rows["max_error"][rows["outcome"] == "tolerable"].between(1e-9, 0.05).all()

    page = Path(found["report"]).read_text()
    worst = rows[rows["silent"]].sort_values(["max_error", "id"], ascending=[False, True])["id"].iloc[0]
    assert f"hwres replay {tmp_path / 'out'} {worst} --waves" in page
    assert "configuration memory" in page
    assert "--faults 300 --kinds flip,mbu,crash" in page


def test_a_changed_configuration_is_refused_and_a_damaged_part_is_run_again(campaign, tmp_path):
    campaign("--faults", 128)
    before = results(tmp_path / "out")
    refused = campaign("--faults", 128, "--seed", 1)
    assert refused.code == 2
    assert "seed = 0, and this one has 1" in refused.stderr
    part = tmp_path / "out" / "results" / "part-0000001.parquet"
    part.write_bytes(part.read_bytes()[:500])
    assert campaign("--faults", 128).code == 0
    pd.testing.assert_frame_equal(results(tmp_path / "out"), before)


def test_options_come_from_a_file_and_the_command_line_wins(campaign, tmp_path):
    config = tmp_path / "campaign.toml"
    config.write_text('margin = 0.01\nsites = ["wout"]\nengine = "model"\ntolerance = 1000\n')
    found = campaign("--config", config, "--faults", 70, "--json").json
    assert (found["faults"], found["outcomes"]["corrupt"]) == (70, 0)
    assert set(results(tmp_path / "out")["site"]) == {"wout"}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--kinds", "flop"), "did you mean 'flip'"),
        (("--faults", 0), "--faults must be a whole number from 1"),
        (("--spares", 2**63), "--spares"),
        (("--spares", 300, "--board", "icebreaker"), "this model leaves the design"),
        (("--tolerance", "nan"), "--tolerance must be"),
        (("--faults", 5, "--exhaustive"), "only one of"),
        (("--window", 37), "a window of 37 steps"),
        (("--sites", "nothing"), "no site fits"),
        (("--device", "/no/such/port", "--engine", "rtl"), "cannot run on"),
        (("--compare", "/no/such/folder"), "not a campaign's folder"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(campaign, tmp_path, options, complaint):
    refused = campaign(*options)
    assert (refused.code, list(tmp_path.iterdir())) == (2, [])
    assert complaint in refused.stderr


def test_a_folder_with_the_users_own_files_of_the_same_names_is_left_alone(campaign, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "model.npz").write_text("mine")
    assert campaign().code == 2
    assert (tmp_path / "out" / "model.npz").read_text() == "mine"


def test_a_replay_gives_the_stored_row_and_a_waveform_that_shows_the_flip(campaign, cli, tmp_path):
    campaign("--faults", 8, "--sites", "u_config.u_leak")
    row, waves = results(tmp_path / "out").iloc[5], tmp_path / "fault.vcd"
    again = cli("replay", tmp_path / "out", 5, "--waves", waves, "--cycles", 20, "--json").json
    assert [again[name] for name in ("spec", "outcome", "max_error")] == [
        row.spec,
        row.outcome,
        row.max_error,
    ]

    text = waves.read_text()
    declarations = text[text.index("$scope module u_leak") :].splitlines()
    code = next(line.split()[3] for line in declarations if " a_q " in line)
    values = [int(line.split()[0][1:], 2) for line in text.splitlines() if line.split()[1:] == [code]]
    assert values == [values[0], values[0] ^ 1 << int(row.bit)]
    assert "no fault with id 8" in cli("replay", tmp_path / "out", 8).stderr


def test_a_killed_campaign_resumes_to_what_one_process_gives(campaign, model_file, tmp_path):
    options = ("--faults", 2048)
    words = [
        sys.executable,
        "-m",
        "hwres",
        "campaign",
        model_file,
        "henon",
        "-o",
        tmp_path / "out",
        *SMALL,
        *options,
    ]
    with subprocess.Popen([*map(str, words), "--jobs", "2"]) as process:
        while not list((tmp_path / "out" / "results").glob("part-*")):
            assert process.poll() is None
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGKILL)
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "out" / "results").glob("part-*")}
    assert len(kept) < 32
    assert workers
    deadline = time.monotonic() + 60
    while any(_is_running(worker) for worker in workers):
        assert time.monotonic() < deadline
        time.sleep(0.05)

    assert campaign(*options, "--jobs", 2).code == campaign(*options, "--jobs", 1, out="alone").code == 0
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    pd.testing.assert_frame_equal(results(tmp_path / "out"), results(tmp_path / "alone"))


def test_a_script_with_no_main_guard_can_use_several_processes(model_file, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import hwres, numpy as np\n"
        "from hwres.campaign.options import Options\n"
        "from hwres.campaign.runner import run_campaign\n"
        f"model = hwres.load({str(model_file)!r})\n"
        "options = Options(faults=200, window=4, protection='none', jobs=2)\n"
        "run_campaign(model, model.encode(np.zeros(20))[0], 'out', options)\n"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(results(tmp_path / "out")) == 200


def _is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(
    need_module, small_model, small_codes, tmp_path
):
    need_module("distributed")
    from distributed import LocalCluster

    settings = {"faults": 768, "window": 6, "protection": "none"}
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster:
        victims = [cluster.workers[0].pid]

        def kill_one(done, total):
            while victims:
                psutil.Process(victims.pop()).kill()

        options = Options(scheduler=cluster.scheduler_address, **settings)
        run_campaign(small_model, small_codes, tmp_path / "dask", options, advance=kill_one)
    run_campaign(small_model, small_codes, tmp_path / "alone", Options(jobs=1, **settings))
    assert not victims
    pd.testing.assert_frame_equal(results(tmp_path / "dask"), results(tmp_path / "alone"))


def test_a_marker_for_missing_values_gives_the_campaign_of_the_clean_file(cli, model_file, tmp_path):
    for name, gap, marker in (("clean", "", ()), ("marked", "-200", ("--missing", -200))):
        rows = [f"{step},{gap if step == 9 else step % 7 / 10}" for step in range(36)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["step,y", *rows]))
        cli(
            "campaign",
            model_file,
            tmp_path / f"{name}.csv",
            "-o",
            tmp_path / name,
            *SMALL,
            "--faults",
            4,
            *marker,
        )
    assert (tmp_path / "clean" / "inputs.npy").read_bytes() == (
        tmp_path / "marked" / "inputs.npy"
    ).read_bytes()

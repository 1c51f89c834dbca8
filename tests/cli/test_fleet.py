"""`hwres fleet plan` and `hwres fleet run`."""

import csv
import json

import numpy as np
import pytest

NODE = '[[node]]\nname = "{}"\ndata = "{}.csv"\ntarget = "level"\ndevice = "model"\n'
TWO = NODE.format("a", "a") + NODE.format("b", "b")


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate("ab", 1):
        columns = np.sin(np.arange(200 * number)[:, None] * [0.3 * number, 0.7])
        np.savetxt(tmp_path / f"{name}.csv", columns, delimiter=",", header="level,other", comments="")
    return tmp_path


@pytest.fixture
def plan(cli, folder):
    def make(text=TWO):
        (folder / "fleet.toml").write_text(f"neurons = 12\n{text}")
        return cli("fleet", "plan", folder / "fleet.toml", "-o", folder / "plan", "--json")

    return make


def test_a_plan_tries_all_ten_strategies_and_a_copy_for_each_pair(plan):
    graph = plan().json["graph"]
    assert [(edge["surrogate"], edge["failed"]) for edge in graph] == [("a", "b"), ("b", "a")]
    assert " ".join(graph[0]["tried"]) == "GS NCG CG WG MD AGS ANCG ACG AWG AMD copy"
    assert graph[0]["bytes"] > 0


def test_a_run_logs_who_served_each_row_and_keeps_names_as_text(cli, plan, folder):
    name = "=<b>$x$"
    plan(NODE.format(name, "a") + NODE.format("b", "b"))
    out, page = folder / "rows.csv", folder / "page.html"
    done = cli("fleet", "run", folder / "plan", "--fail", "b@50-80", "--out", out, "--report", page, "--json")
    assert (done.code, done.json["steps"], done.json["failovers"]) == (0, 600, 1)
    header, *rows = csv.reader(out.read_text().splitlines())
    assert header == ["node", "step", "target", "prediction", "served_by"]
    assert [row[4] for row in rows if row[0] == "b"] == ["b"] * 50 + [f"'{name}"] * 30 + ["b"] * 320
    html = page.read_text()
    assert ("<b>$x$" in html, "=&lt;b&gt;$x$" in html, html.count("<svg")) == (False, True, 3)


def test_a_port_that_is_absent_from_the_start_is_named_and_stood_in_for(cli, plan, folder):
    plan(TWO.replace('"model"', '"unplugged"', 1))
    done = cli("fleet", "run", folder / "plan", "--pace", 1e5, "--json")
    assert done.json["served"] == {"a": {"b": 200}, "b": {"b": 400}}
    assert done.code == 1
    assert "node 'a' never served a row" in done.json["failure"]
    assert str(folder / "unplugged") in done.stderr


@pytest.mark.parametrize(
    ("outages", "code", "on_host"), [(["a@0"], 0, 0), (["a@0", "b@0"], 1, 600), (["a@9-12", "b@10-20"], 1, 4)]
)
def test_rows_that_no_device_serves_are_written_and_fail_the_run(cli, plan, folder, outages, code, on_host):
    plan()
    done = cli("fleet", "run", folder / "plan", *(f"--fail={each}" for each in outages), "--out", "-")
    servers = [row["served_by"] for row in csv.DictReader(done.stdout.splitlines())]
    assert (done.code, len(servers), servers.count("host")) == (code, 600, on_host)


@pytest.mark.parametrize("absolute", [False, True])
def test_a_plan_that_moves_with_its_data_still_runs(cli, plan, folder, tmp_path_factory, absolute):
    plan(TWO.replace('data = "', f'data = "{folder}/') if absolute else TWO)
    assert (str(folder) in (folder / "plan" / "plan.json").read_text()) == absolute
    before = cli("fleet", "run", folder / "plan", "--out", "-")
    moved = folder.rename(tmp_path_factory.mktemp("elsewhere") / "moved")
    after = cli("fleet", "run", moved / "plan", "--out", "-")
    assert (after.code, after.stdout) == (0, before.stdout)


def test_another_file_of_the_same_name_is_not_taken_for_the_moved_data(cli, plan, folder):
    plan()
    (folder / "a.csv").unlink()
    (folder / "plan" / "a.csv").write_bytes((folder / "b.csv").read_bytes())
    done = cli("fleet", "run", folder / "plan")
    assert (done.code, "move the data with the plan" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NODE.format("a", "a"), "number of nodes"),
        (NODE.format("a", "a") * 2, "two nodes have the name 'a'"),
        (TWO.replace('"model"', '"port"'), "two nodes have the device"),
        (TWO.replace('"b"', '"host"'), "cannot be named 'host'"),
        (TWO + 'neighbours = ["z"]', "no node 'z'"),
        (TWO + 'neighbors = ["a"]', "did you mean 'neighbours'"),
        (TWO + 'inputs = ["level", "other"]', "as many inputs"),
        (TWO.replace('"level"', '"level,other"'), "2 targets"),
        (TWO.replace("b.csv", "gone.csv"), "gone.csv"),
        ("rates = [2]\n" + TWO, "mixing rate"),
        ('strategies = ["XX"]\n' + TWO, "a strategy must be one of"),
        ("split = 0.001\n" + TWO, "rows"),
        ("split = 0.999\n" + TWO, "0 test rows"),
        ("washout = 95\n" + TWO, "node 'a': too few rows"),
    ],
)
def test_a_bad_fleet_is_refused_with_its_cause(plan, folder, text, cause):
    done = plan(text)
    assert (done.code, (folder / "plan").exists()) == (2, False)
    assert cause in done.stderr


def test_a_bad_run_is_refused_and_loses_nothing(cli, plan, folder):
    plan()
    data = (folder / "a.csv").read_bytes()
    for options, cause in (
        (["--out", folder / "a.csv"], "also an input"),
        (["--report", folder / "plan" / "plan.json"], "also an input"),
        (["--out", folder / "x", "--report", folder / "x"], "the same file"),
        (["--out", "-", "--json"], "would share stdout"),
        (["--fail", "z@3"], "no node 'z'"),
        (["--fail", "a@9-3"], "NODE@STEP"),
        (["--share", 2], "share must be"),
    ):
        done = cli("fleet", "run", folder / "plan", *options)
        assert (done.code, cause in done.stderr) == (2, True)
    assert (folder / "a.csv").read_bytes() == data


def test_a_newer_damaged_or_mixed_plan_is_refused(cli, plan, folder):
    assert "has no plan.json" in cli("fleet", "run", folder).stderr
    plan()
    path = folder / "plan" / "plan.json"
    stored = json.loads(path.read_text())
    for text, cause in (
        (json.dumps(stored | {"format": 2}), "format 2"),
        (json.dumps(stored)[:-9], "not a plan"),
        ("[]", "not a plan"),
        (json.dumps(stored | {"digests": {"a": "0", "b": "0"}}), "do not belong to one plan"),
        (json.dumps(stored | {"readouts": [[1], [2]]}), "do not belong to one plan"),
    ):
        path.write_text(text)
        done = cli("fleet", "run", folder / "plan")
        assert (done.code, cause in done.stderr) == (2, True)


def test_a_full_disk_leaves_the_old_plan_whole(plan, folder, disk_full_at):
    plan()
    before = {path: path.read_bytes() for path in (folder / "plan").iterdir()}
    largest = folder / "plan" / "node1.npz.rows"
    with disk_full_at(len(before[largest]) - 200):
        done = plan(f"seed = 1\n{TWO}")
    assert (done.code, f"cannot write {largest}: " in done.stderr) == (2, True), done.stderr
    assert {path: path.read_bytes() for path in (folder / "plan").iterdir()} == before

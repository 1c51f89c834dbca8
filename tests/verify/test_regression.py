"""`hwres verify` on the real simulators: green on the RTL as it is, red on a broken copy."""

import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hwres.toolchain.rtl import Rtl
from hwres.training.synthetic import random_model
from hwres.verify import plan, units
from hwres.verify.interfaces import FOR_THE_SUPERVISOR, KEPT, interfaces

QUICK = "12x2-none"

MUTANTS = {
    "rounding": (("hwres_activate.sv", "start[0] || move[BITS-3]", "start[0]"), "random_models"),
    "saturation": (("hwres_saturate.sv", "below ? -One", "below ? ~One"), "saturating"),
    "prune mask": (
        ("hwres_activate.sv", "is_neuron = action_i ==", "is_neuron = action_i >="),
        "pruned_neurons",
    ),
}


def test_the_whole_regression_passes_with_nothing_skipped(cli, tmp_path):
    done = cli("verify", "--json", "--junit", tmp_path / "results.xml")
    assert (done.code, done.json["failures"], done.json["skips"]) == (0, [], [])
    assert done.json["states_checked"] > 5000
    cases = list(ElementTree.parse(tmp_path / "results.xml").iter("testcase"))
    assert len(cases) == done.json["tests"] > 70
    benched = {units.unit_of(case.get("name")) for case in cases if case.get("classname") == "units"}
    assert {f"hwres_{unit}" for unit in benched} | {*KEPT, "hwres_standalone"} == {
        path.stem for path in Rtl.find().sources
    } - {"hwres_pkg"}


def test_the_sweep_has_every_width_lane_count_and_protection():
    assert {core.bits for core in plan.SWEEP} == {12, 16, 18}
    assert {core.lanes for core in plan.SWEEP} == {2, 4, 8, 16}
    assert {core.protection for core in plan.SWEEP} == {"none", "detect", "correct"}
    assert {core.injector for core in plan.SWEEP} == {True, False}


@pytest.mark.parametrize("broken", MUTANTS)
def test_a_broken_core_turns_the_regression_red(cli, changed_rtl, tmp_path, broken):
    change, test = MUTANTS[broken]
    junit = tmp_path / "results.xml"
    done = cli(
        "verify", "--rtl", changed_rtl(change), "-k", f"{QUICK} and {test}", "--json", "--junit", junit
    )
    assert (done.code, done.json["tests"], done.json["failed"]) == (1, 1, 1)
    (failure,) = done.json["failures"]
    assert re.match(r"step \d+, (neuron|output) \d+: expected -?\d+, actual -?\d+", failure["message"])
    assert failure["repeat"] in ElementTree.parse(junit).find(".//failure").text


@pytest.mark.parametrize(
    ("change", "keywords", "difference"),
    [
        pytest.param(
            ("hwres_engine.sv", "check_i(check), .scrub_i", "check_i(1'b0), .scrub_i"),
            "16x4-detect and every_memory",
            r"u_tanh.*: expected .*MEMORY.*, actual <Alarm: 0>",
            id="no parity check",
        ),
        pytest.param(
            (
                "hwres_engine.sv",
                "bus_read_i && check), .scrub_i(scrub)",
                "bus_read_i && check), .scrub_i(1'b0)",
            ),
            "18x8-correct and every_memory",
            r"write-back of .*u_program.*: expected True, actual False",
            id="no write-back",
        ),
        pytest.param(
            ("hwres_bridge.sv", "step + 1'b1", "{step[15:8], step[7:0] + 8'd1}"),
            "node_runs_a_model",
            r"request \d+.*: expected [0-9a-f ]+, actual [0-9a-f ]+",
            id="no carry",
        ),
    ],
)
def test_a_bug_that_ordinary_runs_never_meet_is_shown(cli, changed_rtl, change, keywords, difference):
    done = cli("verify", "--rtl", changed_rtl(change), "-k", keywords, "--simulator", "icarus", "--json")
    assert (done.code, done.json["tests"], done.json["failed"]) == (1, 1, 1)
    assert re.search(difference, done.json["failures"][0]["message"])


def test_the_printed_command_repeats_a_mismatch(cli, changed_rtl):
    rtl = changed_rtl(MUTANTS["rounding"][0])
    first = cli("verify", "--rtl", rtl, "--seed", 7, "-k", f"{QUICK}.random or {QUICK}.pruned")
    message, command = re.findall(r"  (step .*)\n  Repeat it: (.*)", first.stdout)[1]
    again = cli(*shlex.split(command)[1:])
    assert (again.code, again.stdout.count("FAILED")) == (1, 1)
    assert message in again.stdout


def test_icarus_passes_the_units_and_the_pins_and_writes_waves(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli(
        "verify",
        "--simulator",
        "icarus",
        "--waves",
        "-k",
        "units. and not node or top.a_run_of_escapes",
        "--json",
    )
    assert (done.code, done.json["skipped"]) == (0, 0)
    assert done.json["waves"] == ["hwres-waves/top.fst", "hwres-waves/units.fst"]
    assert all((tmp_path / path).stat().st_size > 1000 for path in done.json["waves"])


def test_a_users_model_runs_on_a_core_sized_for_it(cli, tmp_path):
    model = random_model(3, neurons=6, bits=18, inputs=2, feedback="measured")
    model.save(tmp_path / "m.npz")
    done = cli(
        "verify", tmp_path / "m.npz", "--simulator", "icarus", "--protection", "none", "-k", "your_model"
    )
    assert done.code == 0
    assert re.search(r"core-18x4-none +1 +0 +0", done.stdout)
    assert int(re.search(r"(\d+) neuron states", done.stdout)[1]) >= 6 * len(model.series.u)


def test_restructured_insides_skip_their_benches_which_exits_1_unless_allowed(cli, changed_rtl):
    rtl = changed_rtl(
        ("*.sv", "hwres_queue", "my_queue"),
        ("*.sv", "kick_i", "feed_i"),
        ("hwres_core.sv", "u_engine", "u_datapath"),
    )
    wanted = f"queue_keeps or units.watchdog or units.voter or {QUICK}.a_flipped_state or {QUICK}.pruned"
    done = cli("verify", "--rtl", rtl, "--simulator", "icarus", "-k", wanted, "--json")
    assert (done.code, done.json["tests"], done.json["failed"]) == (1, 2, 0)
    assert "3 of 5 tests were skipped" in done.stderr
    reasons = " | ".join(skip["reason"] for skip in done.json["skips"])
    assert re.fullmatch(r".*no hwres_queue \| .*hwres_watchdog has other ports.* \| .*u_engine.*", reasons)

    wanted = "queue_keeps or units.voter"
    allowed = cli("verify", "--rtl", rtl, "--simulator", "icarus", "-k", wanted, "--allow-skips", "--json")
    assert (allowed.code, allowed.json["tests"], allowed.json["skipped"]) == (0, 1, 1)

    nothing = cli("verify", "--rtl", rtl, "-k", "units.queue", "--allow-skips")
    assert nothing.code == 1
    assert "no test ran" in nothing.stderr


def test_rtl_without_a_port_that_must_be_kept_is_refused_by_name(cli, changed_rtl):
    done = cli("verify", "--rtl", changed_rtl(("*.sv", "in_last_o", "final_o")))
    assert done.code == 2
    assert "hwres_core has no in_last_o" in done.stderr


def test_rtl_that_does_not_compile_exits_2_with_the_place(cli, changed_rtl):
    done = cli(
        "verify", "--rtl", changed_rtl(("hwres_voter.sv", "assign vote_o", "asign vote_o")), "-k", QUICK
    )
    assert done.code == 2
    assert "hwres_voter.sv:" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-k", "nonsense"], "no test matches 'nonsense'"),
        (["missing.npz"], "missing.npz"),
        (["--junit", "."], "it is a folder"),
        (["--rtl", "."], "has no hwres_node.sv"),
        (["--board", "icebreaker", "--spares", 9999], "9999 spare slots"),
        (["--device", "model", "--waves"], "--waves is for the cocotb benches"),
    ],
)
def test_bad_input_exits_2_before_anything_is_built(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    done = cli("verify", *arguments)
    assert done.code == 2
    assert cause in done.stderr


def test_the_manual_lists_every_port_and_parameter_that_must_be_kept():
    page = (Path(__file__).parents[2] / "docs" / "regression.md").read_text()
    headers = interfaces(Rtl.find())
    for module in KEPT:
        row = re.search(rf"^\| `{module}` \|.*", page, re.MULTILINE)[0]
        needed = {port for *_, port in headers[module].ports} - FOR_THE_SUPERVISOR
        assert set(re.findall(r"`(\w+_[io])`", row)) == needed
        assert all(f"`{parameter}`" in page for parameter in headers[module].parameters - FOR_THE_SUPERVISOR)

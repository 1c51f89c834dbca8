"""`hwres campaign --design`, on the example that is shipped."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pywellen

from hwres.campaign.design import worker
from hwres.campaign.design.description import load_design
from hwres.campaign.design.lowering import DesignLowering
from hwres.campaign.design.serial import SerialSimulation
from hwres.campaign.options import DESIGN_KINDS, Options
from hwres.toolchain.tools import icarus

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs" / "examples" / "filter"
TOML = EXAMPLE / "design.toml"


@pytest.fixture(scope="module")
def design():
    return load_design(TOML)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "my filter")


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def rows_of(folder):
    return pd.read_parquet(folder / "results").set_index("id")


def record(folder, *arguments):
    icarus().run(["-o", "bench.vvp", "bench.v", "filter.v"], cwd=folder)
    icarus().companion("vvp").run(["bench.vvp", *arguments], cwd=folder)


def test_the_manuals_commands_run(cli, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "designs.md").read_text(encoding="utf-8")
    assert TOML.read_text() in page
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^\$ hwres (.*)", page, re.MULTILINE)
    results = [cli(*shlex.split(command), "--json") for command in commands]
    assert [each.code for each in results] == [0, 0, 0], results
    flips, logic, replayed = (each.json for each in results)
    assert {name: each["bits"] for name, each in flips["strata"].items()} == {"flip-flop": 41, "memory": 72}
    # Parity shows every flip of a stored sample that matters, and nothing guards the flip-flops.
    assert flips["strata"]["memory"]["outcomes"]["corrupt"] > 0 == flips["strata"]["memory"]["undetected"]
    assert flips["strata"]["flip-flop"]["silent"] > 0
    assert set(rows_of(tmp_path / "logic").loc[logic["rerun"], "kind"]) == {"set", "stuck0", "stuck1"}
    assert logic["undefined"] == []
    assert replayed["reproduced"]
    waves = pywellen.Waveform(replayed["waves"])
    assert any(each.full_name.endswith("filter.sum") and list(each.signal) for each in waves.all_vars())
    report = (tmp_path / "logic" / "report.html").read_text(encoding="utf-8")
    assert "only logic masks it" in report
    assert "does not react" in report
    assert not re.search("olerable|frame|the model", re.sub(r"<(style|svg).*?</\1>", "", report, flags=re.S))


@pytest.mark.parametrize("window", [None, 30])
def test_every_column_equals_verilators(design, window):
    options = Options(faults=180, kinds=DESIGN_KINDS[:-1], window=window)
    runner = worker.DesignWorker(design, options)
    ids = np.arange(options.faults)
    rows = runner.run((0, ids))[1].to_pylist()
    faults = runner.population.draw(ids).faults
    serial = SerialSimulation(design, list(map(DesignLowering(design, window, 0).injection, faults)))
    assert {row["outcome"] for row in rows} == {"masked", "corrupt", "hang"}
    for number, row in enumerate(rows):
        verdict, _ = serial.verdict(number, row["kind"], None)
        assert verdict.items() <= row.items()


def test_verdicts_follow_from_what_the_filter_does(design):
    """It takes a sample in cycles 2, 12, ..., adds in the next eight, and shows y in 11, 21, ..."""
    runner = worker.DesignWorker(design, Options(faults=3000, sites=("y", "error", "sum")))
    rows = runner.run((0, np.arange(3000)))[1].to_pandas()
    y, error, total = (rows[rows["site"] == name] for name in ("y", "error", "sum"))
    assert (y["cycle"].min(), y["cycle"].max()) == (2, 601)
    assert ((y["outcome"] == "corrupt") == (y["cycle"] % 10 == 1)).all()
    assert ((total["outcome"] == "corrupt") == ~(total["cycle"] % 10).isin([1, 2])).all()
    assert (total["silent"] == total["escaped"]).all()
    assert set(zip(error["outcome"], error["alarm"], error["latency"], strict=True)) == {("masked", True, 0)}


def test_an_exhaustive_campaign_tries_every_bit_and_net_once(design):
    runner = worker.DesignWorker(design, Options(exhaustive=True, kinds=("stuck1",), nets=True))
    drawn = runner.population.draw(np.arange(runner.population.count))
    places = [DesignLowering(design, None, 0).injection(each).effects[0][1:] for each in drawn.faults]
    circuit = design.circuit
    nets = {place[0] for place in places if place[1:] == (1, ())}
    assert len(places) == len(set(places)) == len(nets) + 72
    assert nets >= {*circuit.input_nets, *(gate.output for gate in circuit.gates)}


def test_a_campaign_resumes_spreads_moves_and_gates(cli, copy, tmp_path, need_module):
    need_module("distributed")
    from distributed import LocalCluster

    command = ("campaign", "--design", copy / "design.toml", "--faults", 3000, "-o", tmp_path / "out")
    assert cli(*command, "--jobs", 1).code == 0
    whole = rows_of(tmp_path / "out")
    first, *others = sorted((tmp_path / "out" / "results").iterdir())
    written = first.stat().st_mtime_ns
    for part in others:
        part.unlink()
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", dashboard_address=None, host="127.0.0.1"
    ) as cluster:
        gated = cli(*command, "--scheduler", cluster.scheduler_address, "--max-silent", 0.01)
    assert gated.code == 1
    assert "flip-flop faults of kind flip were silent" in gated.stderr
    assert len(others) == 2
    assert first.stat().st_mtime_ns == written
    pd.testing.assert_frame_equal(rows_of(tmp_path / "out"), whole)

    replace_in(copy / "design.toml", 'alarms = ["error"]', "")
    assert "holds a campaign with alarms" in cli(*command).stderr
    replace_in(copy / "filter.v", "PARITY = 1", "PARITY = 0")
    flagged = whole.index[whole["alarm"] & (whole["outcome"] == "corrupt")][0]
    assert cli("replay", tmp_path / "out", flagged, "--rtl", copy, "--json").json["silent"]
    shutil.rmtree(copy)
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert cli("replay", moved, flagged, "--json").json["reproduced"]
    assert cli("replay", moved, "--fault", "flip:sum:3@15", "--json").json["silent"]
    assert "no place" in cli("replay", moved, "--fault", "flip:samples:8:0@15").stderr
    replace_in(moved / "design.json", '"start":2', '"start":3')
    assert "is not the design" in cli("replay", moved, 0).stderr


def test_a_campaign_stops_when_verilator_disagrees(cli, design, tmp_path, monkeypatch):
    assert not design.elaboration.ambiguous
    right = worker.verdicts

    def wrong(findings, cycles, kinds):
        return right(findings, cycles, kinds) | {"outcome": np.full(len(cycles), "hang")}

    monkeypatch.setattr(worker, "verdicts", wrong)
    done = cli("campaign", "--design", TOML, "--faults", 50, "-o", tmp_path)
    assert done.code == 1
    assert re.search(r"disagree on flip:\S+: outcome is hang", done.stderr)
    assert not list(tmp_path.glob("results/*"))


RING = """
module ring (input clk, input [1:0] x, output [1:0] y, output ok);
  reg [1:0] words [1:4];
  reg [15:0] at = 1;
  always @(negedge clk) begin
    words[at] <= x;
    at <= at >= 4 ? 1 : at + 1;
  end
  assign y = words[at];
  assign ok = at <= 4;
endmodule
"""
RING_BENCH = """
module tb;
  reg clk = 1;
  reg [1:0] x = 0;
  ring dut (.clk(clk), .x(x));
  always #5 clk = !clk;
  always @(negedge clk) x <= $random;
  initial begin $dumpfile("bench.vcd"); $dumpvars(1, dut); #400 $finish; end
endmodule
"""


def test_a_fault_that_reaches_an_undefined_value_is_named_and_stops_nothing(cli, tmp_path):
    """Verilator wraps an address that is out of range, and Yosys does not."""
    (tmp_path / "filter.v").write_text(RING)
    (tmp_path / "bench.v").write_text(RING_BENCH)
    record(tmp_path)
    toml = tmp_path / "design.toml"
    keys = re.sub(r"(valid|start) = .*", "", TOML.read_text())
    toml.write_text(keys.replace('"filter"', '"ring"').replace('"error"', '"!ok"'))
    done = cli("campaign", "--design", toml, "-o", tmp_path / "out", "--faults", 400, "--window", 1, "--json")
    rows = rows_of(tmp_path / "out")
    assert set(rows["word"].dropna()) == {1, 2, 3, 4}
    assert rows[(rows["site"] == "at") & (rows["bit"] == 3)]["alarm"].all()
    assert set(rows.loc[done.json["undefined"], "site"]) == {"at"}
    assert "and not on the source" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_new_recording_as_fst_gives_the_same_stimulus(design, copy):
    replace_in(copy / "bench.v", "bench.vcd", "bench.fst")
    replace_in(copy / "design.toml", "bench.vcd", "bench.fst")
    record(copy, "-fst")
    assert load_design(copy / "design.toml") == design


def test_a_bench_may_set_the_inputs_together_with_the_clock(design, copy):
    """As a C++ bench does. Its inputs change one edge later, and count at that same edge."""
    header, body = (copy / "bench.vcd").read_text().split("$enddefinitions $end\n")
    inputs = re.findall(r"\$var \w+ \d+ (\S+) (?:rst_n|x|x_valid) ", header)
    lines, held = [], []
    at_edge = False
    for line in body.splitlines():
        if line.startswith("#"):
            at_edge = int(line[1:]) % 10 == 5
            lines += [line, *held] if at_edge else [line]
            held = [] if at_edge else held
        else:
            (held if at_edge and line[-1] in inputs else lines).append(line)
    (copy / "bench.vcd").write_text("\n".join([f"{header}$enddefinitions $end", *lines, ""]))
    assert load_design(copy / "design.toml") == design


MISTAKES = [
    (
        "filter.v",
        "assign x_ready = !busy;",
        "assign x_ready = !;",
        r"filter\.v:\d+: ERROR: expected expression",
    ),
    (
        "filter.v",
        "coefficient = 23",
        "coefficient = 24",
        r"does not reproduce .* cycle 31, .* 315 ns, y is 16'b",
    ),
    ("design.toml", '"filter.v"', '"absent.v"', r"cannot read .*absent\.v"),
    ("design.toml", 'top = "filter"', 'top = "fir"', "'fir' is not a valid top-level module"),
    ("design.toml", '"clk"', '"clock"', "no input 'clock' for a clock; did you mean 'clk'"),
    ("design.toml", '["y"]', '["z"]', "filter has no output 'z'"),
    ("design.toml", '["y"]', "[]", "outputs is empty"),
    ("design.toml", '"y_valid"', '"y"', "valid must name a single bit"),
    ("design.toml", '"y_valid"', '"error"', "error marks no value"),
    ("design.toml", '["error"]', '["!error"]', 'always active with no fault; write "error" if'),
    ("design.toml", "tb.dut", "tb.uut", "no scope 'tb.uut'; did you mean 'tb.dut'"),
    ("design.toml", "bench.vcd", "absent.vcd", r"cannot read .*absent\.vcd"),
    ("design.toml", "bench.vcd", "bench.v", r"cannot read .*bench\.v: unknown file format"),
    ("design.toml", "start = 2", "start = 602", "has only 602 cycles"),
    ("design.toml", "start = 2", "begin = 2", "unknown key 'begin'"),
    ("design.toml", "start = 2", "parameters = {PARITI = 0}", "no parameter PARITI"),
    ("bench.vcd", " x_valid ", " other ", r"no signal tb\.dut\.x_valid"),
    ("bench.vcd", "8 # x [7:0]", "9 # x [8:0]", "x has 9 bits in .* and 8 in the design"),
    ("bench.vcd", "\n1!\n", "\n0!\n", "clk has no rising edge"),
    ("bench.vcd", "#25\n", "#25\nb1111111111111 #\n", r"cannot read .*bench\.vcd"),
]


@pytest.mark.parametrize(("name", "old", "new", "message"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_a_mistake_gets_one_clear_error_and_nothing_is_written(cli, copy, name, old, new, message):
    replace_in(copy / name, old, new)
    done = cli("campaign", "--design", copy / "design.toml", "-o", copy / "out")
    assert (done.code, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert re.search(message, done.stderr), done.stderr
    assert not (copy / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "give MODEL and DATA, or --design"),
        (("--design", TOML, "model.npz"), "takes the place of MODEL"),
        (("--design", TOML, "--protection", "none"), "--protection is for hwres's own design"),
        (("--design", TOML, "--kinds", "crash"), "and not crash"),
        (("--design", TOML, "--nets"), "--nets is for --kinds stuck0 and stuck1"),
        (("--design", TOML, "--sites", "summ"), "did you mean 'sum'"),
        (("--design", TOML, "--sites", "busy", "--kinds", "mbu"), "no place for a fault of kind mbu"),
    ],
)
def test_options_that_do_not_go_together_are_refused(cli, tmp_path, arguments, message):
    done = cli("campaign", *arguments, "-o", tmp_path / "out")
    assert done.code == 2
    assert message in done.stderr

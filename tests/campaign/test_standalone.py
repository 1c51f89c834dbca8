"""Campaigns on the exported design, which has no host."""

import shutil

import numpy as np
import pytest
import pywellen
from distributed import LocalCluster

from hwres.beam.simulation import Beam
from hwres.beam.standalone import simulate_standalone
from hwres.campaign.options import DESIGN_KINDS, Options
from hwres.campaign.standalone import lanes
from hwres.campaign.standalone.bench import INSTANCE, BenchEvent
from hwres.campaign.standalone.population import injection_of
from hwres.campaign.standalone.worker import StandaloneWorker
from hwres.campaign.summary import summarise
from hwres.netlist.monitor import Monitor
from hwres.netlist.simulator import FaultSimulator
from tests.campaign.conftest import results

PERIOD = 1500
SHORT = ("--standalone", "--period", PERIOD, "--steps", 36)


@pytest.fixture(scope="module")
def worker(small_model, small_codes):
    options = Options(standalone=True, period=PERIOD, kinds=DESIGN_KINDS)
    return StandaloneWorker(small_model, small_codes, options)


def test_a_campaign_reports_resumes_and_replays(cli, model_file, tmp_path):
    out = tmp_path / "out"
    command = ("campaign", model_file, "henon", "-o", out, *SHORT, "--faults", 600, "--kinds", "flip,mbu")
    done = cli(*command, "--max-corrupt", 0.01, "--json")
    assert done.code == 1
    rows = results(out)
    flips = done.json["standalone"]["kinds"]["flip"]
    failing = rows[(rows.kind == "flip") & (rows.outcome != "masked")]
    assert (flips["failing"], flips["flagged"]) == (len(failing), failing.flagged.sum())
    assert flips["outage_steps"]["median"] > 10  # the washout, and the reload before it
    assert len(done.json["rerun"]) >= 8
    assert rows.spec.str.contains(r"\+").any()
    steady = summarise(out, start_up=False)
    assert 0 < steady.total["faults"] == (rows.cycle >= steady.manifest.settings["settled"]).sum() < len(rows)
    page = (out / "report.html").read_text()
    assert "With no host" in page
    assert "Not met: --max-corrupt 0.01. At most 1% of the faults" in page

    (out / "results" / "part-0000000.parquet").unlink()
    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster:
        assert cli(*command, "--scheduler", cluster.scheduler_address).code == 0
    assert results(out).equals(rows)
    assert "period = 1500" in cli(*command, "--period", 2000).stderr

    moved = shutil.move(out, tmp_path / "moved")
    flagged = failing[failing.flagged].iloc[0]
    again = cli("replay", moved, flagged.id, "--waves", tmp_path / "fault.fst", "--json")
    assert (again.code, again.json["reproduced"]) == (0, True)
    signals = {each.full_name: each for each in pywellen.Waveform(again.json["waves"]).all_vars()}
    alarms = signals["TOP.standalone_bench.dut.alarms_o"]
    assert [bool(value) for _, value in alarms.signal][:2] == [False, True]
    assert "latency (steps)" in cli("replay", moved, failing.id.iloc[0]).stdout
    assert "begins with dut." in cli("replay", moved, "--fault", "flip:sent_q:0@100").stderr


def test_every_bit_and_net_of_the_design_is_a_site_and_none_of_the_bench(worker):
    circuit = worker.bench.circuit
    inside = {
        net
        for signals in (circuit.registers, circuit.wires)
        for name, nets in signals.items()
        if name.startswith(INSTANCE)
        for net in nets.values()
    }
    memories = [memory for memory in circuit.memories if memory.name.startswith(INSTANCE)]
    sites = sum(group.size for group in worker.population.groups)
    assert sites == len(inside) + sum(memory.words * memory.width for memory in memories)
    # Only the design's three kinds of input cross into it, so no gate of it has a name of the bench.
    read = {net for gate in circuit.gates if gate.output in inside for net in gate.inputs}
    read |= {each.d for each in circuit.flip_flops if each.q in inside}
    crossing = read - inside - {0, 1}
    assert len(crossing) == len(("rst_i", "in_valid_i")) + worker.bench.workload.model.bits


def test_the_shortcuts_change_no_ending(worker):
    """Against the plain simulator, which takes each spec as it is written and runs it to the end."""
    bench = worker.bench
    drawn = worker.population.draw(np.arange(500))
    endings = bench.simulator.run(drawn.strikes, 500)
    monitor = Monitor(bench.circuit)
    for net in bench.circuit.outputs["events_o"][: endings.first_raised.shape[1]]:
        monitor.flag(net)
    plain = FaultSimulator(bench.circuit, bench.design.stimulus[: bench.cycles], monitor)
    injections = [injection_of(bench, spec, 0) for spec in drawn.columns["spec"].to_pylist()]
    found = plain.run([each._replace(stop=bench.cycles) for each in injections]).first_raised
    assert np.array_equal(found, np.where(endings.first_raised < bench.cycles, endings.first_raised, -1))
    assert (found >= 0).any(axis=1).sum() > 100

    # Now every run meets a state that is known, and takes its ending from there.
    again = bench.simulator.run(drawn.strikes, 500)
    assert all(map(np.array_equal, endings, again))


def test_a_weight_upset_is_flagged_and_costs_a_reload_and_the_washout(worker):
    bench = worker.bench
    name = next(memory.name for memory in bench.circuit.memories if memory.name.endswith("u_terms.mem"))
    cycle = bench.first_valid + 10

    def verdict(kind):
        [(_, row)] = worker.population.flips(f"flip:{name}:0:3@{cycle}")
        strikes = lanes.Strikes(*np.array([[0], [cycle], [row], [kind]]))
        columns = bench.verdicts(bench.simulator.run(strikes, 1), bench.simulator.sound, np.array([cycle]), 0)
        return {name: values.tolist()[0] for name, values in columns.items()}

    row = verdict(lanes.StrikeKind.FLIP)
    assert (row["outcome"], row["flagged"], row["reloads"], row["wrong_valid"]) == ("corrupt", True, 1, 0)
    assert row["lost"] == bench.supervision.washout + 1
    assert row["lost"] < row["outage"] < bench.first_valid / bench.slot
    stuck = [verdict(kind) for kind in (lanes.StrikeKind.STUCK0, lanes.StrikeKind.STUCK1)]
    assert sorted(each["outcome"] for each in stuck) == ["hang", "masked"]
    assert any(each["alarms"] & BenchEvent.RECONFIGURE for each in stuck)


def test_a_beam_finds_the_upsets_that_pile_up(cli, model_file, tmp_path):
    beam = ("--flux", 1, "--sigma-ff", 0, "--sigma-ram", 1e-14, "--upsets", 3000, "--spacing", 1)
    command = ("beam", "simulate", model_file, "henon", "--standalone", "--period", PERIOD, *beam, "--json")
    done = cli(*command, "--protection", "correct", "--report", tmp_path / "beam.html").json
    piled = done["pile_up"]
    assert 0 < piled["piled_up"] == piled["failing"] < piled["runs"] / 2
    assert done["rates"]["interruption"]["events"] >= piled["failing"]
    assert done["upsets"] == {"flip_flop": 0, "memory": pytest.approx(3000, rel=0.1)}
    assert done["wrong_valid"] == 0
    assert "each upset alone is masked" in (tmp_path / "beam.html").read_text()


def test_a_beam_that_happens_to_upset_nothing_gives_only_limits(worker):
    seed = next(seed for seed in range(99) if not np.random.default_rng(seed).poisson(1.2))
    outcome = simulate_standalone(worker.bench, Beam(1, 1e-14, 1e-14, upsets=1, seed=seed))
    assert (sum(outcome.upsets.values()), outcome.unavailability.value) == (0, 0)
    assert outcome.rates["failure"].fit.high > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--period", 100), "--period is for --standalone"),
        (("--standalone", "--engine", "rtl"), "--engine is not for --standalone"),
        (("--standalone", "--kinds", "crash"), "not crash"),
        (("--standalone", "--period", 10**7), "period"),
        ((*SHORT, "--sites", "sent_q"), "no site fits"),
    ],
)
def test_options_that_do_not_apply_are_refused(cli, model_file, tmp_path, options, message):
    done = cli("campaign", model_file, "henon", "-o", tmp_path / "out", *options)
    assert done.code == 2
    assert message in done.stderr
    assert not (tmp_path / "out").exists()

"""hwres's own workload on the netlist simulator: changed RTL, and faults in the logic."""

import re
import shutil
from collections import Counter

import numpy as np
import pytest

from hwres.campaign.engines import RtlEngine
from hwres.campaign.gate_level import choice
from hwres.campaign.gate_level.engine import NetlistEngine
from hwres.campaign.gate_level.netlist import TopNetlist
from hwres.campaign.interface import Method
from hwres.campaign.options import KINDS, Options
from hwres.campaign.population import Population
from hwres.campaign.runner import workload_for
from hwres.campaign.verdicts import Observation
from hwres.campaign.workers import Worker
from hwres.errors import BadInput
from hwres.faults.spec import parse
from hwres.toolchain.rtl import Rtl
from tests.campaign.conftest import results


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """No weight is checked, every register has another name, and the tanh table is read one entry off."""
    folder = shutil.copytree(Rtl.find().folder, tmp_path_factory.mktemp("changed") / "rtl")
    for name, old, new in (
        ("core/hwres_lane.sv", r"\.check_i\(check_i && enable_i\)", ".check_i(1'b0)"),
        ("prim/hwres_reg.sv", r"\ba_q\b", "value"),
        ("core/hwres_engine.sv", r"run_i \? segment :", "run_i ? segment ^ 8'd1 :"),
    ):
        text, count = re.subn(old, new, (folder / name).read_text())
        assert count
        (folder / name).write_text(text)
    return folder


def test_lanes_are_refilled_and_machine_code_changes_no_column(simulate, verdicts):
    simulation = simulate("detect")
    population = Population(simulation, Options(faults=600, kinds=KINDS[:5]))
    faults = population.draw(next(population.parts(600))).faults
    engine = NetlistEngine(TopNetlist(simulation))
    engine.compiles_after = 0
    expected = verdicts(RtlEngine(simulation, Method.THROUGH), faults)
    assert verdicts(engine, faults) == expected
    assert {row["outcome"] for row in expected} == {"masked", "tolerable", "corrupt", "hang"}


def test_changed_rtl_is_exact_and_judged_against_its_own_run(campaign, cli, changed, tmp_path, monkeypatch):
    options = ("--protection", "detect", "--rtl", changed, "--sites", "wout,u_leak", "--faults", 64, "--json")
    monkeypatch.setattr(choice, "_STARTUP_CYCLES", 0)
    assert "other outputs than the golden model" in "".join(campaign(*options).json["notes"])
    campaign(*options, "--engine", "restart", out="restart")
    found = results(tmp_path / "out")
    assert found.equals(results(tmp_path / "restart"))
    assert found["silent"].any()
    assert (found["outcome"] == "masked").any()
    renamed = found[found["site"].str.endswith("u_leak.value")]
    assert cli("replay", tmp_path / "out", renamed["id"].iloc[0], "--json").json["reproduced"]


def test_verilator_takes_over_where_the_netlist_simulator_cannot(campaign, monkeypatch):
    def refuse(simulation):
        raise BadInput("x is a latch")

    monkeypatch.setattr(choice, "_STARTUP_CYCLES", 0)
    monkeypatch.setattr(choice, "TopNetlist", refuse)
    found = campaign("--kinds", "stuck1", "--sites", "u_leak", "--faults", 50, "--json").json
    assert found["faults"] == 50
    assert "x is a latch" in "".join(found["notes"])


@pytest.fixture(scope="module")
def in_logic(small_model, small_codes):
    options = Options(kinds=("set", "stuck1"), nets=True, window=6)
    return Worker(workload_for(small_model, small_codes, options), options)


def test_a_transient_at_a_flip_flops_input_is_an_seu_in_the_next_cycle(in_logic):
    circuit = in_logic.netlist.circuit
    readers = Counter(net for gate in circuit.gates for net in gate.inputs)
    readers.update(each.d for each in circuit.flip_flops)
    wires = {net: f"{name}:{bit}" for name, nets in circuit.wires.items() for bit, net in nets.items()}
    stored = {net: f"{name}:{bit}" for name, nets in circuit.registers.items() for bit, net in nets.items()}
    chosen = [each for each in circuit.flip_flops if each.d in wires and readers[each.d] == 1][::9]
    transients = [
        parse(f"set:{wires[each.d]}@20+{at % 60}", in_campaign=True) for at, each in enumerate(chosen)
    ]
    flips = [parse(f"flip:{stored[each.q]}@20+{at % 60 + 1}") for at, each in enumerate(chosen)]
    found = in_logic.engine.run(transients)
    expected = RtlEngine(in_logic.simulation, Method.THROUGH).run(flips)
    expected.seen[:, Observation.ALARM_CYCLES] += expected.seen[:, Observation.ALARMS] != 0
    assert found.seen.tolist() == expected.seen.tolist()
    assert found.errors.tolist() == expected.errors.tolist()
    assert found.errors.any(axis=1).sum() > 10


def test_nets_are_a_stratum_and_their_specs_read_back(in_logic):
    drawn = in_logic.population.draw(np.arange(600))
    strata = Counter(zip(drawn.columns["kind"], drawn.columns["stratum"], strict=True))
    assert strata == {("set", "net"): 300} | {
        ("stuck1", each): 100 for each in ("flip-flop", "memory", "net")
    }
    for fault, stratum in zip(drawn.faults, drawn.columns["stratum"], strict=True):
        assert parse(str(fault), in_campaign=True) == fault
        assert (in_logic.netlist.plan(fault).edit is not None) == (stratum == "net")
    for spec in ("set:nothing:0@20+1", "set:u_leak.a_q:0@20+1", "set:rx_i:0@20-22", "stuck0:nothing:0@20"):
        with pytest.raises(BadInput):
            in_logic.netlist.plan(parse(spec, in_campaign=True))


@pytest.mark.parametrize("engine", ["model", "cocotb"])
def test_an_engine_that_cannot_reach_the_logic_says_so(campaign, engine):
    assert "cannot reach the logic" in campaign("--kinds", "set", "--engine", engine).stderr

"""The shortcuts where their assumptions are weakest: a corrupted tanh table, and RTL that was weakened."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from hwres.campaign.engines import AuditedEngine, RtlEngine
from hwres.campaign.golden_engines import AutoEngine, ModelEngine
from hwres.campaign.interface import Method
from hwres.campaign.options import Options
from hwres.campaign.runner import workload_for
from hwres.campaign.simulation import Simulation
from hwres.errors import CheckFailed
from hwres.faults.spec import parse
from hwres.toolchain.rtl import Rtl
from hwres.training.synthetic import random_model
from tests.campaign.conftest import results


@pytest.mark.parametrize("extreme", [False, True])
def test_the_golden_model_follows_the_core_through_every_bit_of_the_tanh_tables_ends(verdicts, extreme):
    model = random_model(1, neurons=8, terms=3, extreme=extreme)
    if not extreme:
        # Sums of either sign that round to an argument of 0.
        model = replace(model, W=model.W * 0, bias=model.bias * 0, Win=np.sign(model.Win))
    codes = np.random.default_rng(0).integers(-3000, 3000, (14, 1), np.int32)
    simulation = Simulation(workload_for(model, codes, Options(protection="none", window=10)))
    faults = [parse(f"flip:tanh:{entry}:{bit}@2") for entry in (0, 1, 255) for bit in range(26)]
    expected = verdicts(RtlEngine(simulation, Method.RESTART), faults)
    assert sum(row["wrong"] for row in expected) >= 10
    assert verdicts(AutoEngine(simulation), faults) == expected
    assert verdicts(ModelEngine(simulation), faults) == expected


@pytest.fixture(scope="module")
def weakened(tmp_path_factory):
    """The stock RTL, but the terms' memory is never checked."""
    folder = shutil.copytree(Rtl.find().folder, tmp_path_factory.mktemp("weakened") / "rtl")
    lane = folder / "core" / "hwres_lane.sv"
    text, count = re.subn(r"\.check_i\(check_i && enable_i\)", ".check_i(1'b0)", lane.read_text())
    assert count == 1
    lane.write_text(text)
    return folder


@pytest.mark.parametrize("engine", ["auto", "rtl", "model"])
def test_trusted_rtl_that_checks_no_weight_is_found_out(campaign, weakened, tmp_path, engine):
    options = ("--protection", "detect", "--rtl", weakened, "--sites", "wout", "--faults", 60)
    trusting = campaign(*options, "--trust-rtl", "--engine", engine, "--max-silent", 0)
    assert trusting.code == 1
    campaign(*options, "--engine", "restart", out="restart")
    found = results(tmp_path / "out")
    assert found["silent"].mean() > 0.1
    assert found.equals(results(tmp_path / "restart"))


def test_the_audit_stops_a_shortcut_that_does_not_hold(small_model, small_codes, weakened):
    simulation = Simulation(workload_for(small_model, small_codes, Options(rtl=weakened, window=6)))
    # The model engine expects an alarm for every bad word that is read.
    with pytest.raises(CheckFailed, match="do not hold for this RTL: fault 'flip:wout:3:20@20'"):
        AuditedEngine(ModelEngine(simulation)).run([parse("flip:wout:3:20@20")])

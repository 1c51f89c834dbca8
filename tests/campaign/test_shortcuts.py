"""The shortcuts where their assumptions are weakest, and the check on them that every campaign makes."""

from dataclasses import replace

import numpy as np
import pytest

from hwres.campaign.engines import RtlEngine
from hwres.campaign.golden_engines import AutoEngine, ModelEngine
from hwres.campaign.interface import Method
from hwres.campaign.options import Options
from hwres.campaign.runner import workload_for
from hwres.campaign.simulation import Simulation
from hwres.errors import CheckFailed
from hwres.faults.spec import parse
from hwres.training.synthetic import random_model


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


def test_a_campaign_stops_if_plain_verilator_disagrees(campaign, monkeypatch, tmp_path):
    assert campaign("--faults", 40, "--json", out="sound").json["rerun"]
    monkeypatch.setattr(AutoEngine, "observe", lambda self, faults, into: None)
    stopped = campaign("--faults", 40, "--sites", "wout")
    assert stopped.code == CheckFailed.exit_code
    assert "the simulators disagree on flip:wout" in stopped.stderr
    assert not list((tmp_path / "out").glob("results/*"))

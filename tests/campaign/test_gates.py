"""`--max-silent` and `--max-corrupt` pass only on what a campaign has shown."""

import pytest

from hwres.records.statistics import rate, trials_to_show
from tests.campaign.conftest import results

GATES = ("--max-silent", "--max-corrupt")
PROTECTED = ("--protection", "correct")


def test_a_threshold_makes_a_gate_and_needs_no_new_run(campaign):
    failed = campaign("--faults", 64, "--max-silent", 0, "--json")
    assert (failed.code, failed.json["faults"]) == (1, 64)
    assert [(gate["option"], gate["passed"]) for gate in failed.json["gates"]] == [("--max-silent", False)]
    assert "--max-silent 0 fails" in failed.stderr
    passed = campaign("--faults", 64, "--max-silent", 0.99, "--max-corrupt", 0.9, "--json")
    assert (passed.code, passed.json["seconds"]) == (0, failed.json["seconds"])


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize(
    ("sites", "missed"), [("*", "flip-flop bits"), ("u_terms.mem,u_program.mem", "memory bits")]
)
def test_a_gate_fails_on_selected_bits_that_the_engine_cannot_reach(campaign, gate, sites, missed):
    done = campaign(*PROTECTED, "--engine", "model", "--sites", sites, "--faults", 80, gate, 0, "--json")
    assert done.json["outcomes"]["masked"] == 80
    assert done.code == 1
    assert f"{missed} that the model engine cannot reach" in done.stderr


def test_the_model_engine_passes_a_gate_on_what_it_does_reach(campaign):
    done = campaign(*PROTECTED, "--engine", "model", "--sites", "wout", "--faults", 80, "--max-silent", 0)
    assert done.code == 0
    assert "--max-silent 0 passes: no rate is above 4.51%" in done.stdout


def test_a_gate_fails_on_a_stratum_that_got_no_fault(campaign):
    done = campaign(*PROTECTED, "--faults", 1, "--max-corrupt", 1)
    assert done.code == 1
    assert "memory bits that got no fault" in done.stderr


@pytest.mark.parametrize(("limit", "needed"), [(0, 72), (0.04, 91)])
def test_a_gate_needs_the_sample_that_it_names_and_no_more(campaign, limit, needed):
    options = (*PROTECTED, "--max-silent", limit, "--max-corrupt", limit)
    too_few = campaign(*options, "--faults", 2 * needed - 1, out="few")
    assert too_few.code == 1
    assert "the sample is too small" in too_few.stderr
    assert f"at least {needed} faults" in too_few.stderr
    assert campaign(*options, "--faults", 2 * needed).code == 0


@pytest.mark.parametrize("limit", [0.5, 0.01, 1e-6])
def test_the_sample_that_a_limit_needs_is_the_smallest_that_shows_it(limit):
    trials = trials_to_show(limit)
    assert rate(0, trials).high <= limit < rate(0, trials - 1).high


def test_an_exhaustive_campaign_is_never_too_small(campaign):
    done = campaign(*PROTECTED, "--exhaustive", "--sites", "u_leak.a_q", "--max-silent", 0, "--json")
    assert (done.code, done.json["faults"]) == (0, 15)


def test_a_wrong_value_with_no_alarm_counts_however_small(campaign, tmp_path):
    done = campaign("--sites", "wout", "--faults", 80, "--tolerance", 1e6, "--max-silent", 0, "--json")
    wrong = results(tmp_path / "out")["wrong"].sum()
    assert (done.code, done.json["silent"], done.json["undetected"]) == (1, 0, wrong)
    assert f"{wrong} of 80 memory faults" in done.stderr


def test_harmless_kinds_do_not_dilute_a_harmful_one(campaign):
    """ECC corrects each of these kinds but the MBU."""
    options = ("--protection", "correct", "--sites", "wout", "--faults", 400, "--tolerance", 0)
    done = campaign(*options, "--kinds", "flip,stuck0,stuck1,mbu", "--max-corrupt", 0.4, "--json")
    assert done.json["strata"]["memory"]["rates"]["corrupt"]["high"] < 0.4
    assert done.code == 1
    assert "of kind mbu" in done.stderr

"""The parts of scripts/check-mutants: the sample, the proof of equivalence, and the forked simulation."""

from dataclasses import replace

import pytest

from hwres.toolchain.rtl import Rtl
from scripts.mutation.trial import MutationTrial

EVERY_EXPRESSION = 10**6


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return MutationTrial(tmp_path_factory.mktemp("mutants"), EVERY_EXPRESSION, seed=0)


def find(trial, module, original):
    return next(each for each in trial.mutants if (each.module, each.original) == (module, original))


def test_a_seeded_sample_reaches_every_source_and_a_core_suite_kills_only_what_it_can_see(tmp_path):
    trial = MutationTrial(tmp_path, 80, seed=0)
    assert {mutant.module for mutant in trial.mutants} == {source.stem for source in Rtl.find().sources}

    suite = next(suite for suite in trial.suites if suite.name == "core-12x2-none")
    test = "pruned_neurons_stay_at_zero"
    suite = replace(suite, tests={test: suite.tests[test]})
    datapath = [mutant for mutant in trial.mutants if mutant.module in ("hwres_engine", "hwres_sequencer")]
    outside = [mutant for mutant in trial.mutants if mutant.module == "hwres_uart_rx"]
    killed = trial.run(suite, [*datapath, *outside])
    assert set(killed.values()) == {f"core-12x2-none.{test}"}
    assert set(killed) < set(datapath)


def test_a_mutant_that_shows_only_under_an_upset_is_not_equivalent(trial):
    # With no upset the three copies are equal, so the vote is right without any one of its terms.
    assert not trial.is_equivalent(find(trial, "hwres_reg", "c_q"))


@pytest.mark.parametrize("module", ["hwres_watchdog", "hwres_queue"])
def test_an_unchanged_module_is_proved_equivalent_and_a_changed_one_is_not(trial, module):
    mutant = find(trial, module, "rst_i")
    assert not trial.is_equivalent(mutant)
    assert trial.is_equivalent(replace(mutant, number=EVERY_EXPRESSION))

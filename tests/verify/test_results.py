"""Choosing tests, the words of a mismatch, and JUnit XML."""

from xml.etree import ElementTree

import numpy as np
import pytest

from hwres.toolchain.cocotb import BenchOutcome
from hwres.training.synthetic import random_model
from hwres.verify.lockstep import Mismatch, compare
from hwres.verify.results import Report, chosen, write_junit

NAMES = ["units.fifo", "core-12.pruned", "core-18.pruned", "top.loop"]


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [("", [0, 1, 2, 3]), ("PRUNED", [1, 2]), ("core and not 18", [1]), ("fifo or  core and 18", [0, 2])],
)
def test_keywords_combine_as_in_pytest(keywords, expected):
    assert chosen(NAMES, keywords) == {NAMES[number] for number in expected}


@pytest.mark.parametrize(("column", "what"), [(1, "neuron 1"), (4, "output 0")])
def test_a_mismatch_names_the_first_wrong_value(column, what):
    expected = np.arange(15, dtype=np.int32).reshape(3, 5)
    actual = expected.copy()
    actual[1, column] = actual[2, 0] = -7
    with pytest.raises(Mismatch, match=f"step 1, {what}: expected {5 + column}, actual -7"):
        compare(random_model(0, neurons=4), expected, actual)


def test_junit_counts_each_suite_and_stays_well_formed_whatever_a_message_holds(tmp_path):
    outcomes = [
        BenchOutcome("a", "good", "passed", 1.5),
        BenchOutcome("a", "bad", "failed", 0.5, '<&">\x1b', "trace"),
        BenchOutcome("b", "gone", "skipped", message="why"),
    ]
    write_junit(tmp_path / "r.xml", Report(outcomes, 0), lambda outcome: f"again {outcome.name}")
    suites = ElementTree.parse(tmp_path / "r.xml").getroot()
    keys = ("name", "tests", "failures", "skipped", "time")
    assert [[suite.get(key) for key in keys] for suite in suites] == [
        ["a", "2", "1", "0", "2.000"],
        ["b", "1", "0", "1", "0.000"],
    ]
    failure = suites.find(".//failure")
    assert (failure.get("message"), failure.text) == ('<&">?', "trace\nRepeat it with: again bad")

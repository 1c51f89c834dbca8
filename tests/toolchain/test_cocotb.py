"""Launching cocotb: what a run reports, also when it goes wrong, and when a design is built again."""

import pytest

from hwres.errors import CheckFailed
from hwres.toolchain.cocotb import BenchDesign, build

BENCH = """
import os
import cocotb, pytest
from sim.bench import settings, settle

@cocotb.test()
async def adds(dut):
    dut.a_i.value = 2
    await settle()
    assert int(dut.b_o.value) == settings()["sum"], f"it gave {int(dut.b_o.value)}"

@cocotb.test()
async def skips(dut):
    pytest.skip("not today")

@cocotb.test()
async def dies(dut):
    os._exit(9)
"""


@pytest.fixture
def adder(tmp_path, monkeypatch):
    (tmp_path / "little_bench.py").write_text(BENCH)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("COCOTB_TESTCASE", "left_over_from_another_project")

    def run(only, addend=1):
        source = tmp_path / "adder.sv"
        source.write_text(
            f"module adder(input [3:0] a_i, output [3:0] b_o); assign b_o = a_i + {addend}; endmodule"
        )
        simulation = build(BenchDesign("adder", [source]), "icarus")
        return simulation.run(["little_bench"], tmp_path, settings={"sum": 3}, only=only)

    return run


def test_outcomes_are_read_back_and_a_changed_source_is_compiled_again(adder):
    assert [(one.name, one.status) for one in adder("adds|skips")] == [
        ("adds", "passed"),
        ("skips", "skipped"),
    ]
    (outcome,) = adder("adds", addend=2)
    assert (outcome.status, outcome.message.splitlines()[0]) == ("failed", "it gave 4")


@pytest.mark.parametrize(("only", "cause"), [("nothing", "ran no test"), ("adds|dies", "return code: 9")])
def test_a_run_with_no_results_is_a_failure(adder, only, cause):
    with pytest.raises(CheckFailed, match=cause):
        adder(only)

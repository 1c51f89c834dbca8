"""A cocotb module that runs last in a suite, and then forks the simulator once for each mutant.

A fork starts with Python, the benches and the golden model's kernels already loaded, which would
otherwise take longer than most mutants live.
"""

import atexit
import gc
import json
import os
import resource
import shutil
import sys
from collections import Counter
from pathlib import Path

import cocotb
from cocotb import regression

from hwres.toolchain.cocotb import LOG, SETTINGS, read_outcomes
from scripts.mutation.mutants import NO_MUTANT, SELECTOR, SELECTOR_PACKAGE
from sim.bench import Handle, settings

VERDICTS = "verdicts.json"
_CPU_LIMIT_SECONDS = 40


@cocotb.test(stage=1)
async def fork_for_each_mutant(dut: Handle) -> None:
    """Writes VERDICTS: for each mutant, the first test that did not pass, or null."""
    gc.freeze()
    verdicts = {}
    seconds: dict[str, float] = {}  # that each test takes to pass
    kills: Counter[tuple[str, str]] = Counter()  # by the mutated module and the test
    folder = Path("mutant")
    for number, module, tests in settings()["mutants"]:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if not (child := os.fork()):
            cost = {test: seconds.get(test, 0) / (1 + kills[module, test]) ** 2 for test in tests}
            _become_mutant(number, sorted(tests, key=cost.__getitem__), folder)
            return
        os.waitpid(child, 0)
        # A mutant on which the simulator hangs or dies leaves no outcomes. No test failed, so it lives on.
        outcomes = read_outcomes(folder)
        failed = [f"{each.module}.{each.name}" for each in outcomes if each.status != "passed"]
        verdicts[number] = failed[0] if failed else None
        if failed:
            kills[module, failed[0]] += 1
        if number == NO_MUTANT:
            assert outcomes, "the simulator hung or died with no mutant"
            seconds = {f"{each.module}.{each.name}": each.seconds for each in outcomes}
    Path(VERDICTS).write_text(json.dumps(verdicts))


def _become_mutant(number: int, tests: list[str], folder: Path) -> None:
    """Select the mutant and queue the tests again. cocotb goes on to run them in this process."""
    shutil.copy(SETTINGS, folder)
    os.chdir(folder)
    os.environ["COCOTB_RESULTS_FILE"] = "results.xml"
    with Path(LOG).open("w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_LIMIT_SECONDS, _CPU_LIMIT_SECONDS))
    atexit.register(os._exit, 0)  # Verilator would wait for threads that a fork does not have

    getattr(cocotb.packages, SELECTOR_PACKAGE)[SELECTOR].value = number
    for test in tests:
        module, _, name = test.rpartition(".")
        for each in getattr(sys.modules[module], name).generate_tests():
            regression._manager_inst.register_test(each)

"""Runs the cocotb regression: chooses the configurations, builds each suite and gathers the outcomes."""

import os
import shutil
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hwres.compiler.sizing import sized_for
from hwres.errors import CheckFailed
from hwres.faults.device import connect
from hwres.files import atomic_path, check_output_dir
from hwres.model.model import Model
from hwres.protocol.hardware import Hardware
from hwres.toolchain.cocotb import WAVES, BenchOutcome, SimulatorName, build
from hwres.toolchain.rtl import Rtl
from hwres.training.loading import load
from hwres.training.synthetic import random_model
from hwres.verify import plan
from hwres.verify.results import Progress, Report, chosen

STATES = "states-checked"  # a file in which the benches note their counts, one a line
LOOP_NEURONS = 128  # in the closed loop; a larger model would take minutes to cross a simulated UART


@dataclass(frozen=True)
class RegressionOptions:
    """With a `model`, `board` or `spares`, that one configuration is verified. Otherwise a sweep is."""

    model: Path | None = None
    simulator: SimulatorName = "verilator"
    seed: int = 0
    keywords: str = ""
    waves: Path | None = None  # a folder, for a file for each suite
    rtl: Path | None = None
    protection: str | None = None
    spares: int | None = None
    board: Hardware | None = None
    jobs: int | None = None


def run_regression(options: RegressionOptions, advance: Progress = lambda *_, **__: None) -> Report:
    if options.waves:
        check_output_dir(options.waves)
    with TemporaryDirectory(prefix="hwres-verify-") as scratch:
        suites = planned_suites(options)
        wanted = chosen(
            [f"{suite.name}.{test}" for suite in suites for test in suite.tests], options.keywords
        )
        advance(0, total=len(wanted))
        runner = _SuiteRunner(options, Path(scratch), wanted, advance)
        with ThreadPoolExecutor(options.jobs or os.cpu_count()) as pool:
            try:
                parts = list(pool.map(runner.run, suites))
            finally:
                runner.stop.set()
    return Report(
        [outcome for part in parts for outcome in part.outcomes],
        sum(part.states_checked for part in parts),
        [path for part in parts for path in part.waves],
    )


def planned_suites(options: RegressionOptions) -> list[plan.Suite]:
    """The suites that these options ask for. Refuses a model that does not fit, before any is compiled."""
    rtl = Rtl.find(options.rtl)
    model = load(options.model) if options.model else None
    cores = list(plan.SWEEP)
    top = plan.SMALL
    if options.board:
        cores = [options.board]
        top = options.board
    elif model:
        cores = [sized_for(model, plan.SWEEP[0], options.spares)]
        top = cores[0] if model.neurons <= LOOP_NEURONS else replace(top, bits=model.bits)
    elif options.spares is not None:
        cores = [sized_for(random_model(0, neurons=100, terms=10), plan.SWEEP[0], options.spares)]
    if options.protection:
        cores = [replace(core, protection=options.protection) for core in cores]
        top = replace(top, protection=options.protection)

    if model or options.board:
        device = connect("model", hardware=cores[0], spares=options.spares)
        device.prepare(model or example_model(top, options.seed))
    return plan.suites(rtl, cores, top, options.model)


def example_model(hardware: Hardware, seed: int) -> Model:
    """What the closed loop runs when it has no model of the user's."""
    return random_model(seed, neurons=min(16, hardware.cells // 2), bits=hardware.bits)


def _brief(message: str) -> str:
    """pytest follows an assertion with every value in it, in lines that begin " + ". `details` keeps them."""
    return message.partition("\n + ")[0]


class _SuiteRunner:
    """Runs suites, from any number of threads, until `stop` is set."""

    def __init__(
        self, options: RegressionOptions, scratch: Path, wanted: set[str], advance: Progress
    ) -> None:
        self.stop = threading.Event()
        self._options = options
        self._scratch = scratch
        self._wanted = wanted
        self._advance = advance

    def run(self, suite: plan.Suite) -> Report:
        names = [test for test in suite.tests if f"{suite.name}.{test}" in self._wanted]
        ended = {
            test: BenchOutcome(suite.name, test, "skipped", message=suite.skipped[test])
            for test in names
            if test in suite.skipped
        }
        self._advance(len(ended))
        folder = self._scratch / suite.name
        cause = "the simulator did not run it"
        if running := [test for test in names if test not in ended]:
            try:
                ended |= {outcome.name: outcome for outcome in self._simulate(suite, running, folder)}
            except CheckFailed as error:
                cause = str(error)
        outcomes = [
            ended.get(test) or BenchOutcome(suite.name, test, "failed", message=cause) for test in names
        ]
        counts = (folder / STATES).read_text().split() if (folder / STATES).exists() else []
        named = [replace(one, module=suite.name, message=_brief(one.message)) for one in outcomes]
        return Report(named, sum(map(int, counts)), self._keep_waves(suite, folder))

    def _simulate(self, suite: plan.Suite, tests: list[str], folder: Path) -> list[BenchOutcome]:
        options = self._options
        self._on_line("")
        simulation = build(suite.design, options.simulator, waves=bool(options.waves))
        folder.mkdir()
        return simulation.run(
            list(dict.fromkeys(suite.tests[test] for test in tests)),
            folder,
            settings=asdict(suite.settings),
            seed=options.seed,
            only=rf"\.({'|'.join(tests)})$",
            on_line=self._on_line,
        )

    def _on_line(self, line: str) -> None:
        if self.stop.is_set():
            raise CancelledError
        if "cocotb.regression" in line and " running " in line:
            self._advance(1)

    def _keep_waves(self, suite: plan.Suite, folder: Path) -> list[Path]:
        if not (self._options.waves and (folder / WAVES).exists()):
            return []
        kept = self._options.waves / f"{suite.name}.fst"
        with atomic_path(kept) as scratch:
            shutil.copyfile(folder / WAVES, scratch)
        return [kept]

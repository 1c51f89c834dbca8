"""Builds a design for cocotb, runs test modules against it, and reads their outcomes.

cocotb's runner starts every simulation and compiles for Icarus. Verilator builds are hwres's own, because
the runner makes every signal public, which slows both the build and the run severalfold.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from hwres.errors import BuildFailed, CheckFailed
from hwres.toolchain.cache import cached_build
from hwres.toolchain.sources import source_dir
from hwres.toolchain.tools import Tool, first_errors, icarus, verilator
from hwres.toolchain.verilate import executable

SimulatorName = Literal["verilator", "icarus"]

# The files in the folder of a run.
SETTINGS = "settings.json"
LOG = "simulation.log"
WAVES = "dump.fst"
RESULTS = "results.xml"

_TIMESCALE = ("1ns", "1ps")
# Variables that were set for the user's own benches, or by pytest, must not steer these.
_FOREIGN_VARIABLE = re.compile(r"COCOTB_.*|GPI_.*|PYTEST_.*|PYTHONOPTIMIZE|WAVES|GUI")


@dataclass(frozen=True)
class BenchDesign:
    """What to simulate. Verilator shows cocotb the top's ports, every `*_q` and `mem`, and `public`."""

    top: str
    sources: Sequence[Path]
    parameters: Mapping[str, int] = field(default_factory=dict)
    include_dirs: Sequence[Path] = ()
    public: Sequence[tuple[str, str]] = ()  # patterns for a module and for its variables
    optimised: bool = True  # worth its compile time from about 10^5 clock cycles on


@dataclass(frozen=True)
class BenchOutcome:
    """How one test ended. `message` says why it failed or was skipped, and `details` has the traceback."""

    module: str
    name: str
    status: Literal["passed", "failed", "skipped"]
    seconds: float = 0.0
    message: str = ""
    details: str = ""


@dataclass(frozen=True)
class BenchSimulation:
    """A compiled design. It can be run any number of times, also at once, each in its own folder."""

    top: str
    simulator: SimulatorName
    build_dir: Path
    waves: bool

    def run(
        self,
        modules: Sequence[str],
        folder: Path,
        *,
        settings: object = None,
        seed: int = 0,
        only: str | None = None,
        stop_at_failure: bool = False,
        on_line: Callable[[str], None] = lambda line: None,
    ) -> list[BenchOutcome]:
        """Run the tests of `modules`, such as `sim.benches.core`, with `folder` as working directory.

        `settings` reaches them as JSON, through `sim.bench.settings`. `only` is a regular expression for
        `module.test`. Failed tests are returned; CheckFailed means that the simulator died or no test ran.
        """
        folder = folder.absolute()
        (folder / SETTINGS).write_text(json.dumps(settings))
        variables = {
            "COCOTB_ANSI_OUTPUT": "0",
            "COCOTB_MAX_FAILURES": "1" if stop_at_failure else "0",
            "COCOTB_REWRITE_ASSERTION_FILES": "sim/*.py",
            "GPI_LOG_LEVEL": "ERROR",  # Icarus warns of every function that a walk of the hierarchy meets
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        arguments = {
            "test_module": modules,
            "test_filter": only,
            "hdl_toplevel": self.top,
            "hdl_toplevel_lang": "verilog",
            "build_dir": self.build_dir,
            "test_dir": folder,
            "results_xml": RESULTS,
            "seed": seed,
            "waves": self.waves,
            # With -n, vvp ends at Ctrl-C and does not open its prompt.
            "test_args": ["-n"] if self.simulator == "icarus" else [],
            "plusargs": [f"+dumpfile_path={WAVES}"],
            "extra_env": variables,
        }
        succeeded = _call_runner(self.simulator, "test", arguments, folder, on_line)
        outcomes = read_outcomes(folder)
        if not outcomes or not (succeeded or any(outcome.status == "failed" for outcome in outcomes)):
            what = "ran no test" if succeeded else "ended early"
            last_lines = "\n".join((folder / LOG).read_text().strip().splitlines()[-6:])
            raise CheckFailed(f"the simulation of {self.top} {what}: {first_errors(last_lines)}")
        return outcomes


def build(
    design: BenchDesign, simulator: SimulatorName = "verilator", *, waves: bool = False
) -> BenchSimulation:
    """Compile `design`, or find it in the cache. With `waves`, each run leaves the file WAVES."""
    compile_design = _build_with_verilator if simulator == "verilator" else _build_with_icarus
    return BenchSimulation(design.top, simulator, compile_design(design, waves), waves)


def _build_with_verilator(design: BenchDesign, waves: bool) -> Path:
    from cocotb_tools import config

    public = [(design.top, "*_i"), (design.top, "*_o"), ("*", "*_q"), ("*", "mem"), *design.public]
    rules = [f'public_flat_rw -module "{module}" -var "{variable}"\n' for module, variable in public]
    control = text_file("public.vlt", "".join(["`verilator_config\n", *rules]))
    libraries = _libraries()
    program = executable(
        design.top,
        [control, *design.sources, config.share_dir / "lib" / "verilator" / "verilator.cpp"],
        parameters=design.parameters,
        include_dirs=design.include_dirs,
        flags=[
            *("--vpi", "--timescale", "/".join(_TIMESCALE), "--output-split", "0"),
            *("-LDFLAGS", f"-Wl,-rpath,{libraries} -L{libraries} -lcocotbvpi_verilator"),
            *("-CFLAGS", "-O1" if design.optimised else "-O0"),
            *(["--trace-fst"] if waves else []),
        ],
    )

    def link(folder: Path) -> None:
        (folder / design.top).symlink_to(program)  # the name that the runner looks for

    return cached_build("cocotb", [str(program)], link)


def _build_with_icarus(design: BenchDesign, waves: bool) -> Path:
    options = {
        "hdl_toplevel": design.top,
        "parameters": dict(design.parameters),
        "timescale": _TIMESCALE,
        "waves": waves,
    }
    paths = {
        "sources": [source.absolute() for source in design.sources],
        "includes": [folder.absolute() for folder in design.include_dirs],
    }

    def compile_into(folder: Path) -> None:
        if not _call_runner("icarus", "build", {**options, **paths, "build_dir": folder}, folder):
            raise BuildFailed(f"iverilog failed: {first_errors((folder / LOG).read_text())}")

    tool = icarus()
    key: list[str | Path] = [str(tool.path), tool.version, json.dumps(options)]
    return cached_build("icarus", [*key, *design.sources, *design.include_dirs], compile_into)


def text_file(name: str, text: str) -> Path:
    """A file in the cache that holds `text`: a generated source."""

    def write(folder: Path) -> None:
        (folder / name).write_text(text)

    return cached_build("generated", [name, text], write) / name


def _libraries() -> Path:
    """cocotb's shared libraries, through a link that make and the linker take as one word."""
    from cocotb_tools.config import libs_dir

    def link(folder: Path) -> None:
        (folder / "libs").symlink_to(libs_dir)

    return cached_build("cocotb", [str(libs_dir)], link) / "libs"


def _environment(tool: Tool) -> dict[str, str]:
    kept = {name: value for name, value in tool.env.items() if not _FOREIGN_VARIABLE.fullmatch(name)}
    import_path = [str(source_dir("sim").parent), *sys.path]
    return kept | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, import_path)), "PYTHONUNBUFFERED": "1"}


def _call_runner(
    simulator: SimulatorName,
    method: str,
    arguments: Mapping[str, object],
    folder: Path,
    on_line: Callable[[str], None] = lambda line: None,
) -> bool:
    """Whether the call succeeded. Its output goes to LOG and to `on_line`, which may raise to stop it."""
    launcher = [sys.executable, "-m", "hwres.toolchain.cocotb_launcher"]
    with (
        (folder / LOG).open("w", buffering=1) as log,
        subprocess.Popen(
            [*launcher, simulator, method, json.dumps(arguments, default=str)],
            cwd=folder,
            env=_environment(verilator() if simulator == "verilator" else icarus()),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
    ):
        try:
            for line in process.stdout or ():
                log.write(line)
                on_line(line)
        except BaseException:
            process.terminate()
            raise
    return process.returncode == 0


def read_outcomes(folder: Path) -> list[BenchOutcome]:
    """The outcomes of the run in `folder`. There are none if the simulator died."""
    if not (folder / RESULTS).exists():
        return []
    # cocotb gives the reason for a skip only in its log.
    reasons = dict(re.findall(r" skipping (\S+): (.*)", (folder / LOG).read_text()))
    outcomes = []
    for case in ElementTree.parse(folder / RESULTS).iter("testcase"):
        module = case.get("classname", "")
        name = case.get("name", "")
        seconds = float(case.get("time", 0))
        end = next((child for child in case if child.tag in ("failure", "error", "skipped")), None)
        if end is None:
            outcomes.append(BenchOutcome(module, name, "passed", seconds))
        elif end.tag == "skipped":
            outcomes.append(
                BenchOutcome(module, name, "skipped", seconds, reasons.get(f"{module}.{name}", ""))
            )
        else:
            message = end.get("message") or end.get("type", "")
            outcomes.append(BenchOutcome(module, name, "failed", seconds, message, end.text or ""))
    return outcomes

"""Building a design for cocotb, running test modules against it, and reading what they found.

cocotb's own runner rebuilds by timestamps, takes its tools from this process's PATH, and returns
quietly when tests fail or none ran. This module sets the same documented variables itself.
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

from hwres.errors import CheckFailed, ToolchainNotFound
from hwres.toolchain.cache import cached_build
from hwres.toolchain.sources import source_dir
from hwres.toolchain.tools import Tool, first_errors, icarus, verilator
from hwres.toolchain.verilate import executable

SimulatorName = Literal["verilator", "icarus"]

# Files in the folder of a run. The first is how a bench gets its settings.
SETTINGS, LOG, WAVES, _RESULTS = "settings.json", "simulation.log", "dump.fst", "results.xml"
_TIMESCALE = "1ns/1ps"


@dataclass(frozen=True)
class Design:
    """What to simulate. Verilator shows cocotb the top's ports, every `*_q` and `mem`, and `public`."""

    top: str
    sources: Sequence[Path]
    parameters: Mapping[str, int] = field(default_factory=dict)
    include_dirs: Sequence[Path] = ()
    public: Sequence[tuple[str, str]] = ()  # patterns for a module and for its variables
    optimised: bool = True  # worth its compile time from about 10^5 clock cycles on


@dataclass(frozen=True)
class Outcome:
    """How one test ended. `message` says why it failed or was skipped, and `details` has the traceback."""

    module: str
    name: str
    status: Literal["passed", "failed", "skipped"]
    seconds: float = 0.0
    message: str = ""
    details: str = ""


@dataclass(frozen=True)
class Simulation:
    """A compiled design. It can be run any number of times, also at once, each in its own folder."""

    top: str
    command: Sequence[str | Path]
    env: Mapping[str, str]

    def run(
        self,
        modules: Sequence[str],
        folder: Path,
        *,
        settings: object = None,
        seed: int = 0,
        only: str = "",
        on_line: Callable[[str], None] = lambda line: None,
    ) -> list[Outcome]:
        """Run the tests of `modules`, such as `sim.benches.core`, with `folder` as working directory.

        `settings` reaches them as JSON, through `sim.bench.settings`. `only` is a regular expression for
        `module.test`. Failed tests are returned; CheckFailed means that the simulator died or no test ran.
        """
        folder = folder.absolute()
        (folder / SETTINGS).write_text(json.dumps(settings))
        (folder / _RESULTS).unlink(missing_ok=True)
        env = {
            **self.env,
            "COCOTB_TOPLEVEL": self.top,
            "COCOTB_TEST_MODULES": ",".join(modules),
            "COCOTB_TEST_FILTER": only,
            "COCOTB_RANDOM_SEED": str(seed),
            "COCOTB_RESULTS_FILE": _RESULTS,
        }
        code = _stream(self.command, folder, env, on_line)
        outcomes = _outcomes(folder)
        if not outcomes or (code and all(outcome.status != "failed" for outcome in outcomes)):
            what = f"ended with exit code {code}" if code else "ran no test"
            last = (folder / LOG).read_text().strip().splitlines()[-6:]
            raise CheckFailed(f"the simulation of {self.top} {what}: {first_errors(os.linesep.join(last))}")
        return outcomes


def build(design: Design, simulator: SimulatorName = "verilator", *, waves: bool = False) -> Simulation:
    """Compile `design`, or find it in the cache. With `waves`, each run leaves the file WAVES."""
    return (_verilated if simulator == "verilator" else _compiled_by_icarus)(design, waves)


def _verilated(design: Design, waves: bool) -> Simulation:
    from cocotb_tools import config

    # Making everything public, as cocotb's runner does, slows both the build and the run severalfold.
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
            *("--vpi", "--timescale", _TIMESCALE, "--output-split", "0"),
            *("-LDFLAGS", f"-Wl,-rpath,{libraries} -L{libraries} -lcocotbvpi_verilator"),
            *("-CFLAGS", "-O1" if design.optimised else "-O0"),
            *(["--trace-fst"] if waves else []),
        ],
    )
    env = _environment(verilator()) | {"COCOTB_TRUST_INERTIAL_WRITES": "1"}
    return Simulation(design.top, [program, *(["--trace"] if waves else [])], env)


def _compiled_by_icarus(design: Design, waves: bool) -> Simulation:
    from cocotb_tools import config

    tool, sources = icarus(), list(design.sources)
    options = ["-g2012", "-s", design.top, "-f", str(text_file("timescale.f", f"+timescale+{_TIMESCALE}\n"))]
    options += [f"-P{design.top}.{name}={value}" for name, value in sorted(design.parameters.items())]
    if waves:
        dump = f'initial begin $dumpfile("{WAVES}"); $dumpvars(0, {design.top}); end'
        sources.append(text_file("waves.sv", f"module hwres_waves; {dump} endmodule\n"))
        options += ["-s", "hwres_waves"]

    def compile_into(folder: Path) -> None:
        includes = [f"-I{path}" for path in design.include_dirs]
        tool.run([*options, *includes, "-o", folder / "design.vvp", *sources])

    key: list[str | Path] = [str(tool.path), tool.version, *options, *sources, *design.include_dirs]
    compiled = cached_build("icarus", key, compile_into) / "design.vvp"
    library = config.lib_entry("vpi", "icarus")
    command = [
        str(tool.companion("vvp").path),
        "-n",
        "-m",
        library,
        str(compiled),
        "-fst" if waves else "-none",
    ]
    return Simulation(design.top, command, _environment(tool))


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
    from cocotb_tools import config
    from find_libpython import find_libpython

    python = os.environ.get("LIBPYTHON_LOC") or find_libpython()
    if not python:
        raise ToolchainNotFound(
            "cocotb needs Python's shared library, and this Python has none; on Debian, install python3-dev"
        )
    # A filter or a result file left over from the user's own benches must not steer these.
    env = {name: value for name, value in tool.env.items() if not name.startswith(("COCOTB_", "GPI_"))}
    return env | {
        "GPI_USERS": f"{python};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, [str(source_dir("sim").parent), *sys.path])),
        "PYTHONUNBUFFERED": "1",
        "PYTHONOPTIMIZE": "",  # the benches check with assert
        "COCOTB_ANSI_OUTPUT": "0",
        "COCOTB_REWRITE_ASSERTION_FILES": "sim/*.py",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "",
        "GPI_LOG_LEVEL": "ERROR",  # Icarus warns of every function that a walk of the hierarchy meets
    }


def _stream(
    command: Sequence[str | Path], folder: Path, env: Mapping[str, str], on_line: Callable[[str], None]
) -> int:
    with (
        (folder / LOG).open("w", buffering=1) as log,
        subprocess.Popen(
            command,
            cwd=folder,
            env=env,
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
            process.kill()
            raise
    return process.returncode


def _outcomes(folder: Path) -> list[Outcome]:
    if not (folder / _RESULTS).exists():
        return []
    # cocotb gives the reason for a skip only in its log.
    reasons = dict(re.findall(r" skipping (\S+): (.*)", (folder / LOG).read_text()))
    outcomes = []
    for case in ElementTree.parse(folder / _RESULTS).iter("testcase"):
        module, name, seconds = case.get("classname", ""), case.get("name", ""), float(case.get("time", 0))
        end = next((child for child in case if child.tag in ("failure", "error", "skipped")), None)
        if end is None:
            outcomes.append(Outcome(module, name, "passed", seconds))
        elif end.tag == "skipped":
            outcomes.append(Outcome(module, name, "skipped", seconds, reasons.get(f"{module}.{name}", "")))
        else:
            message = end.get("message") or end.get("type", "")
            outcomes.append(Outcome(module, name, "failed", seconds, message, end.text or ""))
    return outcomes

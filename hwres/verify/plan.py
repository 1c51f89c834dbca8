"""The suites of the regression: which design each simulates, with which parameters and tests."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from hwres.protocol.hardware import Hardware
from hwres.toolchain.cocotb import Design
from hwres.toolchain.rtl import Rtl
from hwres.toolchain.sources import source_dir
from hwres.verify import units
from hwres.verify.interfaces import changed_modules

# Between them: every width, lane count and protection, and a core with no injector.
SWEEP = (
    Hardware(words=512, buffer=512),
    Hardware(bits=12, lanes=2, depth=32, words=256, protection="none", injector=False),
    Hardware(bits=18, lanes=8, depth=16, words=256, protection="correct"),
    Hardware(lanes=16, depth=16, words=256, protection="none"),
)
# Every byte costs 40 clock cycles on the UART, so the whole design is simulated at a small size.
SMALL = Hardware(depth=16, words=256, buffer=256)

_UNIT_BENCHES = ("codes", "storage", "link", "bridge", "control", "datapath")
_MODEL_TEST = "your_model_matches_at_every_state"


@dataclass(frozen=True)
class Settings:
    """What a bench is told."""

    hardware: Hardware
    model: str | None = None  # an absolute path
    changed: bool = False  # the RTL is not the one that comes with hwres


@dataclass(frozen=True)
class Suite:
    """One build. `tests` gives the Python module of each test, and `skipped` the reason for some."""

    name: str
    design: Design
    settings: Settings
    tests: Mapping[str, str]
    skipped: Mapping[str, str] = field(default_factory=dict)


def suites(rtl: Rtl, cores: list[Hardware], top: Hardware, model: Path | None, loop: Path) -> list[Suite]:
    """The longest first. The cores run `model` too, if there is one, and the closed loop runs `loop`."""
    gone, changed = changed_modules(rtl), rtl.build != Rtl.find().build

    def whole(name: str, module: str, hardware: Hardware, path: Path | None, tests: dict[str, str]) -> Suite:
        hardware = replace(hardware, build=rtl.build)
        # The user's model may be large, and the UART is slow.
        design = Design(module, rtl.sources, hardware.parameters, [rtl.folder], optimised=path is not None)
        return Suite(name, design, Settings(hardware, str(path.absolute()) if path else None, changed), tests)

    unit_tests, core_tests = _tests(*_UNIT_BENCHES), _tests("core", "faults")
    skipped = {test: gone[name] for test in unit_tests if (name := f"hwres_{units.unit_of(test)}") in gone}
    if model is None:
        del core_tests[_MODEL_TEST]
    return [
        whole("top", "hwres_top", top, loop, _tests("top")),
        Suite("units", units.wrapper(rtl, gone), Settings(units.NODE, None, changed), unit_tests, skipped),
        *(
            whole(f"core-{core.bits}x{core.lanes}-{core.protection}", "hwres_core", core, model, core_tests)
            for core in cores
        ),
    ]


def _tests(*benches: str) -> dict[str, str]:
    return {test: f"sim.benches.{bench}" for bench in benches for test in _names(bench)}


@cache
def _names(bench: str) -> list[str]:
    """Read from the source, so that `-k` can choose tests before anything is compiled."""
    tree = ast.parse((source_dir("sim") / "benches" / f"{bench}.py").read_text())
    functions = [node for node in tree.body if isinstance(node, ast.AsyncFunctionDef)]
    return [
        node.name for node in functions if any("test" in ast.unparse(mark) for mark in node.decorator_list)
    ]

"""The suites of the regression: which design each simulates, with which parameters and tests."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from hwres.protocol.hardware import Hardware
from hwres.toolchain.axi_rtl import AxiRtl
from hwres.toolchain.cocotb import BenchDesign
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
SMALL = Hardware(lanes=2, depth=8, words=256, buffer=256)
SMALL_WITH_TMR = replace(SMALL, bits=18, protection="correct")  # the only width with words of five bytes
SUPERVISED = (replace(SMALL, injector=False), replace(SMALL_WITH_TMR, injector=False))

_UNIT_BENCHES = ("codes", "storage", "link", "bridge", "node", "control", "datapath", "recheck", "script")
_MODEL_TEST = "your_model_matches_at_every_state"


@dataclass(frozen=True)
class SuiteSettings:
    """What a bench is told."""

    hardware: Hardware
    model: str | None = None  # an absolute path
    changed: bool = False  # the RTL is not the one that comes with hwres


@dataclass(frozen=True)
class Suite:
    """One build. `tests` gives the Python module of each test, and `skipped` the reason for some."""

    name: str
    design: BenchDesign
    settings: SuiteSettings
    tests: Mapping[str, str]
    skipped: Mapping[str, str] = field(default_factory=dict)


def suites(rtl: Rtl, cores: Sequence[Hardware], top: Hardware, model: Path | None) -> list[Suite]:
    """The suites, longest first. The cores and the closed loop also run `model`, if there is one."""
    changed = rtl.build != Rtl.find().build

    def suite(name: str, module: str, hardware: Hardware, benches: Sequence[str]) -> Suite:
        hardware = replace(hardware, build=rtl.build)
        tests = _tests(benches)
        if model is None:
            tests.pop(_MODEL_TEST, None)
        # The user's model may be large, and the UART is slow.
        optimised = model is not None or module == "hwres_top"
        design = BenchDesign(module, rtl.sources, hardware.parameters, [rtl.folder], optimised=optimised)
        settings = SuiteSettings(hardware, str(model.absolute()) if model else None, changed)
        return Suite(name, design, settings, tests)

    top_benches = ["top"] if top.protection == "none" else ["top", "top_upsets"]
    found = [suite("top", "hwres_top", top, top_benches), _unit_suite(rtl, changed)]
    for core in cores:
        benches = ["core", "faults"] if core.protection == "none" else ["core", "faults", "protection"]
        found.append(suite(f"core-{core.bits}x{core.lanes}-{core.protection}", "hwres_core", core, benches))
    if tuple(cores) == SWEEP:
        if "hwres_standalone" not in changed_modules(rtl):
            for core in SUPERVISED:
                name = f"supervisor-{core.protection}"
                found.append(suite(name, "hwres_standalone", core, ["supervisor", "standalone"]))
            found += _axi_suites(AxiRtl(rtl.folder))
        found.append(suite("top-correct", "hwres_top", SMALL_WITH_TMR, ["top_upsets"]))
    return found


def _axi_suites(rtl: AxiRtl) -> list[Suite]:
    """None, if these sources are a copy without the wrapper."""
    ports = [("hwres_axi", port) for port in ("aclk", "aresetn", "irq", "s_axi*", "m_axi*")]
    changed = rtl.build != AxiRtl.find().build
    found = []
    for core, benches in zip(SUPERVISED, (["axi", "axi_upsets"], ["axi_upsets"]), strict=True):
        hardware = replace(core, build=rtl.build)
        design = BenchDesign(
            "hwres_axi", rtl.sources, hardware.parameters, rtl.include_dirs, ports, optimised=False
        )
        found.append(
            Suite(f"axi-{core.protection}", design, SuiteSettings(hardware, None, changed), _tests(benches))
        )
    return found if rtl.has_wrapper else []


def _unit_suite(rtl: Rtl, changed: bool) -> Suite:
    reasons = changed_modules(rtl)
    tests = _tests(_UNIT_BENCHES)
    modules = {test: f"hwres_{units.unit_of(test)}" for test in tests}
    skipped = {test: reasons[module] for test, module in modules.items() if module in reasons}
    return Suite(
        "units", units.wrapper(rtl, reasons), SuiteSettings(units.NODE, None, changed), tests, skipped
    )


def _tests(benches: Sequence[str]) -> dict[str, str]:
    return {test: f"sim.benches.{bench}" for bench in benches for test in _test_names(bench)}


@cache
def _test_names(bench: str) -> list[str]:
    """Read from the source, so that `-k` can choose tests before anything is compiled."""
    tree = ast.parse((source_dir("sim") / "benches" / f"{bench}.py").read_text())
    functions = [node for node in tree.body if isinstance(node, ast.AsyncFunctionDef)]
    return [node.name for node in functions if "cocotb.test()" in map(ast.unparse, node.decorator_list)]

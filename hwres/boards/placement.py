"""From a netlist to a bitstream that meets timing."""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwres.boards.families import TOP, Family, family_of
from hwres.boards.synthesis import BoardDesign, synthesise
from hwres.errors import BuildFailed, CheckFailed, DoesNotFit
from hwres.toolchain.cache import cached_build
from hwres.toolchain.programs import program

# Placement is chaotic: any edit moves Fmax by a few percent either way, and so does another seed.
SEEDS = (1, 2, 3, 4, 5)
_WITHIN_REACH = 0.85


@dataclass(frozen=True)
class Usage:
    used: int
    available: int


@dataclass(frozen=True)
class Placed:
    bitstream: Path
    logs: tuple[Path, ...]
    seed: int
    fmax_mhz: float
    resources: dict[str, Usage]


def place(design: BoardDesign, announce: Callable[[str], None] = lambda _: None) -> Placed:
    """The bitstream from the first seed that meets timing. Every stage is cached, a miss included."""
    family, mhz = family_of(design.board), design.clock.mhz
    program(family.placer), program(family.packer)  # a missing tool is found before the long work
    announce("Synthesising")
    netlist = synthesise(design)
    best, log = 0.0, netlist
    for seed in SEEDS:
        announce(f"Placing and routing with seed {seed}")
        folder = _route(family, netlist / "netlist.json", mhz, seed)
        report, log = json.loads((folder / "report.json").read_text()), folder / "nextpnr.log"
        fmax = min(clock["achieved"] for name, clock in report["fmax"].items() if "$PACKER" not in name)
        if fmax >= mhz:
            logs, resources = (netlist / "yosys.log", log), _resources(family, report["utilization"])
            return Placed(_pack(family, folder / "routed"), logs, seed, fmax, resources)
        best = max(best, fmax)
        if best < _WITHIN_REACH * mhz:
            break
    raise CheckFailed(
        f"timing is missed on {design.board.name}: the clock is {mhz:g} MHz and the design reaches "
        f"{best:.1f}. Lower the clock in a board file, or see the critical path in {log}"
    )


def _route(family: Family, netlist: Path, mhz: float, seed: int) -> Path:
    placer, constraints = program(family.placer), "\n".join([*family.constraints(), ""])
    options = [
        *family.place(),
        *("--json", netlist.name, "--freq", f"{mhz:g}", "--seed", str(seed), "--timing-allow-fail"),
        *("--placer-heap-timingweight", "30"),
        *("--quiet", "--log", "nextpnr.log", "--report", "report.json"),
    ]

    def build(folder: Path) -> None:
        (folder / netlist.name).write_text(json.dumps(_pinned(json.loads(netlist.read_bytes()), family)))
        (folder / family.constraint_file).write_text(constraints)
        try:
            placer.run(options, cwd=folder)
        except BuildFailed:
            _refuse_if_too_large(family, folder / "nextpnr.log")
            raise
        (folder / netlist.name).unlink()

    return cached_build(
        "routed", [placer.version, *options, constraints, *family.board.ram_sites, netlist], build
    )


def _pinned(netlist: Any, family: Family) -> Any:
    """With its first block RAMs, lane by lane, on the sites that the board lists.

    nextpnr puts one now and then half a chip away from its lane, and has no move that brings it back.
    """
    cells = netlist["modules"][TOP]["cells"]
    rams = [name for name, cell in cells.items() if cell["type"] == family.resources["rams"]]
    rams.sort(key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(4), name))
    for name, site in zip(rams, family.board.ram_sites, strict=False):
        cells[name]["attributes"]["BEL"] = site
    return netlist


def _refuse_if_too_large(family: Family, log: Path) -> None:
    counts = re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", log.read_text() if log.exists() else "")
    if over := [f"{used} of {room} {name}" for name, used, room in counts if int(used) > int(room)]:
        raise DoesNotFit(f"the design does not fit {family.board.name}: it needs {' and '.join(over)}")


def _pack(family: Family, routed: Path) -> Path:
    packer, name = program(family.packer), f"hwres{family.suffix}"

    def build(folder: Path) -> None:
        shutil.copy(routed, folder)
        packer.run(family.pack(name), cwd=folder)
        (folder / routed.name).unlink()

    return cached_build("bitstream", [packer.version, *family.pack(name), routed], build) / name


def _resources(family: Family, counts: Mapping[str, Mapping[str, int]]) -> dict[str, Usage]:
    return {kind: Usage(**counts[name]) for kind, name in family.resources.items() if name in counts}

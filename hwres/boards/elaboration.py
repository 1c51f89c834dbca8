"""The registers that synthesis must not merge, and the design as plain Verilog for a vendor's tool."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwres.boards.design import TOP, BoardDesign
from hwres.boards.synthesis import NETLIST, PRESERVED_NETS, run_yosys, synthesise
from hwres.toolchain.cache import cached_build

_FLATTEN = f"hierarchy -top {TOP}; proc; flatten"
_FLIP_FLOPS = f"{PRESERVED_NETS} %ci1:+[Q] t:$*dff* %i"
# How the attributes that HWRES_PRESERVE stands for begin.
_VENDORS_ATTRIBUTES = "dont_|syn_|preserve|noprune"


@dataclass(frozen=True)
class PreservedRegister:
    """A register declared with HWRES_PRESERVE. `process` is the place in the sources that loads it."""

    path: str
    width: int
    process: str

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


def flattened(design: BoardDesign) -> Path:
    """Yosys's JSON of every named signal, before any is merged or renamed."""
    return run_yosys(design, [_FLATTEN, f"json -o {NETLIST} w:* w:$* %d"]) / NETLIST


def preserved_registers(design: BoardDesign) -> list[PreservedRegister]:
    folder = run_yosys(design, [_FLATTEN, f"json -o {NETLIST} {PRESERVED_NETS} {_FLIP_FLOPS}"])
    module = json.loads((folder / NETLIST).read_bytes())["modules"][TOP]
    processes = _processes(module)
    return [
        PreservedRegister(path, len(net["bits"]), processes[net["bits"][0]])
        for path, net in module["netnames"].items()
        if "dont_touch" in net["attributes"]
    ]


def declared_flip_flops(design: BoardDesign) -> dict[str, int]:
    """How many flip-flops have each name, such as `b_q`. A vendor's tool keeps the names."""
    counts: Counter[str] = Counter()
    for register in preserved_registers(design):
        counts[register.name] += register.width
    return dict(sorted(counts.items()))


def redundant_flip_flops(design: BoardDesign) -> tuple[int, int]:
    """How many flip-flops of copied or checked registers Yosys's netlist has, and how many it should have.

    A bit that is always the same, such as a high bit of a column's number, needs no flip-flop.
    """
    module = json.loads((synthesise(design, keep_names=True) / NETLIST).read_bytes())["modules"][TOP]
    processes = _processes(module)
    registers = preserved_registers(design)
    kept: set[int] = set()
    needed = 0
    for register in registers:
        instance = register.path.removesuffix(register.name)
        if register.name == "a_q" and sum(each.path.startswith(instance) for each in registers) == 1:
            continue  # it has no copy and no parity
        nets = [bit for bit in module["netnames"][register.path]["bits"] if bit not in ("0", "1")]
        needed += len(nets)
        kept.update(net for net in nets if processes.get(net) == register.process)
    return len(kept), needed


def _processes(module: Any) -> dict[int, str]:
    """For each output of a flip-flop in a module of Yosys's JSON, its place in the sources."""
    return {
        bit: cell["attributes"].get("src", "").partition("|")[0]
        for cell in module["cells"].values()
        for bit in cell["connections"].get("Q", ())
    }


def plain_verilog(design: BoardDesign) -> Path:
    """A file with the design as one module of Verilog-2001. Memories and preserved registers stay whole."""
    commands = [
        _FLATTEN,
        f"setattr -set keep 1 {_FLIP_FLOPS}",
        # Yosys would write logic for the unknown result of reading a word as it is written.
        "setattr -unset no_rw_check",
        "opt_expr; wreduce",
        f"select -set preserved {_FLIP_FLOPS}; opt * @preserved %d; opt_clean",
        "memory -nomap; opt_clean",
        "write_verilog -noparallelcase plain.v",
    ]
    written = run_yosys(design, commands) / "plain.v"

    def build(folder: Path) -> None:
        others = rf"^ *\(\* (?!{_VENDORS_ATTRIBUTES}).*\*\)\n"
        (folder / f"{TOP}.v").write_text(re.sub(others, "", written.read_text(), flags=re.MULTILINE))

    return cached_build("verilog", [written, _VENDORS_ATTRIBUTES], build) / f"{TOP}.v"

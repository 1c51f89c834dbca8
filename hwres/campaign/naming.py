"""Checks that a user's RTL names its state as a campaign expects."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hwres.campaign.roles import TOP
from hwres.errors import BadInput
from hwres.protocol.hardware import Hardware
from hwres.toolchain.cache import cached_build
from hwres.toolchain.rtl import Rtl
from hwres.toolchain.tools import verilator


def check_names(rtl: Rtl, hardware: Hardware) -> None:
    """Refuse a design whose state is not exactly its `*_q` and `mem` variables, by which sites are found."""
    tool = verilator()
    options = ["--json-only", "--top-module", TOP, "-Wno-fatal", "--Mdir", "."]
    options += [f"-G{name}={value}" for name, value in hardware.parameters.items()]

    def elaborate(folder: Path) -> None:
        tool.run([*options, f"-I{rtl.folder}", *rtl.sources], cwd=folder)
        tree = folder / f"V{TOP}.tree.json"
        (folder / "misnamed").write_text("\n".join(sorted(set(_misnamed(json.loads(tree.read_bytes()))))))
        tree.unlink()

    found = cached_build("names", [tool.version, *options, Path(__file__)], elaborate) / "misnamed"
    if faults := found.read_text().splitlines():
        more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
        raise BadInput(
            f"{rtl.folder}: {faults[0]}{more}; "
            "a campaign finds flip-flops by the name *_q, and memories as mem"
        )


def _misnamed(netlist: Any) -> Iterator[str]:
    for module in _nodes(netlist, "MODULE"):
        stored, local = set(), set()
        for block in _nodes(module, "ALWAYS"):
            clocked = any(item["edgeType"] in ("POS", "NEG", "BOTH") for item in _nodes(block, "SENITEM"))
            if clocked or block["keyword"] == "always_latch":
                stored |= {use["varp"] for use in _nodes(block, "VARREF") if use["access"] != "RD"}
                local |= {variable["addr"] for variable in _nodes(block, "VAR")}
        delayed = {
            use["varp"] for each in _nodes(module, "ASSIGNDLY") for use in _nodes(each["lhsp"], "VARREF")
        }
        for variable in _nodes(module, "VAR"):
            name, at = variable["name"], variable["addr"]
            scratch = at in local or variable.get("dtypeName") in ("int", "integer") or name.startswith("__V")
            holds = at in stored and (at in delayed or not scratch)
            if holds != (name == "mem" or name.endswith("_q")):
                yield f"{name} in {module['origName']} {'holds state' if holds else 'holds no state'}"


def _nodes(tree: Any, kind: str) -> Iterator[Any]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            if node.get("type") == kind:
                yield node

"""A design as Verilator elaborates it: its ports, and which of its variables hold state."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hwres.errors import BuildFailed
from hwres.toolchain.tools import Tool

Node = dict[str, Any]  # of the tree that `verilator --json-only` writes
_GENERATE_BLOCKS = ("GENBLOCK", "BEGIN")  # the second in older versions of Verilator


class TopPort(NamedTuple):
    name: str
    direction: str  # input, output or inout
    width: int


class Elaboration:
    """`arguments` are Verilator's, and name the top module and the sources. `folder` is for scratch files."""

    def __init__(self, tool: Tool, arguments: Sequence[str | Path], folder: Path) -> None:
        tool.run(["--json-only", "--prefix", "tree", "-Wno-fatal", "--Mdir", ".", *arguments], cwd=folder)
        written = folder / "tree.tree.json"
        tree = json.loads(written.read_bytes())
        written.unlink()
        self._top = tree["modulesp"][0]
        self._modules = {module["addr"]: module for module in tree["modulesp"]}
        self._types = {node["addr"]: node for node in _nodes(tree) if node["type"].endswith("DTYPE")}
        self._state = {address for module in self._modules.values() for address in _state_of(module)}

    def ports(self) -> list[TopPort]:
        return [
            TopPort(node["name"], node["direction"].lower(), self._width(node))
            for node in self._top["stmtsp"]
            if node["type"] == "VAR" and node.get("direction", "NONE") != "NONE"
        ]

    def variables(self) -> Iterator[tuple[str, str, bool]]:
        """Each variable's module, its name, and whether it holds state."""
        for module in self._modules.values():
            for variable in _nodes(module, "VAR"):
                yield module["origName"], variable["name"], variable["addr"] in self._state

    def state_paths(self) -> list[str]:
        """From the top down, the name of every flip-flop, and of one word of every memory."""
        return list(self._paths(self._top, ""))

    def _paths(self, scope: Node, prefix: str) -> Iterator[str]:
        for node in (*scope.get("stmtsp", ()), *scope.get("itemsp", ())):
            if node["type"] == "VAR" and node["addr"] in self._state:
                yield prefix + node["name"] + self._first_word(node)
            elif node["type"] == "CELL":
                yield from self._paths(self._modules[node["modp"]], f"{prefix}{node['name']}.")
            elif node["type"] in _GENERATE_BLOCKS:
                yield from self._paths(node, f"{prefix}{node['name']}." if node["name"] else prefix)

    def _first_word(self, node: Node, reference: str = "dtypep") -> str:
        dtype = self._types[node[reference]]
        if dtype["type"] != "UNPACKARRAYDTYPE":
            return ""
        first = dtype["declRange"].strip("[]").partition(":")[0]
        return f"[{first}]{self._first_word(dtype, 'refDTypep')}"

    def _width(self, port: Node) -> int:
        dtype = self._types[port["dtypep"]]
        if dtype["type"] != "BASICDTYPE":
            raise BuildFailed(f"port {port['name']} of {self._top['name']} must be a plain vector")
        left, right = map(int, dtype.get("range", "0:0").split(":"))
        return abs(left - right) + 1


def _state_of(module: Node) -> Iterator[str]:
    """The variables that a clocked block or a latch writes, without its loop counters and temporaries."""
    written, local = set(), set()
    for block in _nodes(module, "ALWAYS"):
        clocked = any(item["edgeType"] in ("POS", "NEG", "BOTH") for item in _nodes(block, "SENITEM"))
        if clocked or block["keyword"] == "always_latch":
            written |= {use["varp"] for use in _nodes(block, "VARREF") if use["access"] != "RD"}
            local |= {variable["addr"] for variable in _nodes(block, "VAR")}
    delayed = {use["varp"] for each in _nodes(module, "ASSIGNDLY") for use in _nodes(each["lhsp"], "VARREF")}
    for variable in _nodes(module, "VAR"):
        address = variable["addr"]
        is_counter = variable.get("dtypeName") in ("int", "integer")
        scratch = address in local or is_counter or variable["name"].startswith("__V")
        if address in written and (address in delayed or not scratch):
            yield address


def _nodes(tree: Any, kind: str | None = None) -> Iterator[Node]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            if kind in (None, node["type"]):
                yield node

"""The flip-flops and memories of `hwres_top`, and what a difference in each of them means."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from hwres.device.hardware import Hardware
from hwres.device.protocol import Column
from hwres.device.rtl import Rtl
from hwres.errors import BadInput
from hwres.toolchain.cache import cached_build
from hwres.toolchain.tools import verilator

TOP = "hwres_top"


class Role(IntEnum):
    """Roles only let `auto` and `rtl` stop early. A site that fits no rule is CONTROL, the safe one."""

    CONTROL = 0  # must be as in the fault-free run
    FLOW = 1  # data on its way: one whole step rewrites it, or nothing will use it
    ALARM = 2  # sticky, and feeds nothing but the alarm byte
    SETTING = 3  # a register that the golden model can take into account
    STATE = 4
    MODEL = 5  # a memory that steps only read
    BUFFER = 6  # of requests: each rewrites all that it reads
    INTAKE = 7  # as CONTROL, but between requests it holds only noise, which the next one flushes

    @property
    def lasts(self) -> bool:
        """Whether a difference here, between two requests, is latent damage."""
        return self not in (Role.FLOW, Role.ALARM, Role.BUFFER, Role.INTAKE)


_COLUMNS = {
    r"u_tanh\.mem": Column.TANH,
    r"u_program\.mem": Column.PROGRAM,
    r"u_terms\.mem": Column.TERMS,
    r"u_state\.mem": Column.RAW,
    r"u_injector\.u_table\.mem": Column.FAULTS,
}
# The first rule that is found in a register's name gives its role.
_REGISTER_ROLES = {
    r"u_alarms\.(g_where\.)?u_(raised|lanes|place)\.": Role.ALARM,
    r"u_config\.u_(start|leak|lane_mask|input_index|output_cell)\.": Role.SETTING,
    r"u_injector\.u_(key|noise|no_scrub)\.|u_sequencer\.u_current\.": Role.SETTING,
    r"u_engine\.|u_core\.u_answer\.|u_sequencer\.u_pc\.|u_bridge\.u_word\.|\.reported_q$": Role.FLOW,
    r"u_frame\.u_(octet|crc)\.|u_deframe\.u_crc\.|^u_[rt]x\.u_shift\.|^u_fifo\.": Role.FLOW,
    r"u_deframe\.": Role.INTAKE,
}


@dataclass(frozen=True)
class Site:
    """A register (one word) or a memory, by its name from `hwres_top` down."""

    number: int
    name: str
    width: int
    words: int
    memory: bool

    @cached_property
    def lane(self) -> int:
        found = re.search(r"g_lane\[(\d+)\]", self.name)
        return int(found[1]) if found else 0

    @cached_property
    def column(self) -> int | None:
        """Where the protocol reaches this memory, if it does."""
        column = next((column for end, column in _COLUMNS.items() if re.search(f"{end}$", self.name)), None)
        return Column.TERMS + self.lane if column == Column.TERMS else column

    @cached_property
    def role(self) -> Role:
        if self.name.endswith("u_deframe.u_buffer.mem"):
            return Role.BUFFER
        if self.memory:
            return (
                Role.CONTROL
                if self.column is None
                else Role.STATE
                if self.column == Column.RAW
                else Role.MODEL
            )
        return next(
            (role for rule, role in _REGISTER_ROLES.items() if re.search(rule, self.name)), Role.CONTROL
        )

    @cached_property
    def register(self) -> str:
        """The name without its lane, copy or check bit: what a designer thinks of as one register."""
        name = re.sub(r"\.(g_(voted|twin|parity)\.)?([abc]|parity)_q$", "", self.name)
        return re.sub(r"\[\d+\]", "[*]", name)

    @cached_property
    def module(self) -> str:
        """The block that it is in."""
        inner = (part for part in self.name.split(".") if part not in ("u_node", "u_core", "u_engine"))
        return next((part.removeprefix("u_") for part in inner if part.startswith("u_")), "top")

    def selected_by(self, pattern: str) -> bool:
        """Whether a glob of * and ? fits the name, or whole dotted parts of it. Brackets are themselves."""
        glob = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
        return re.search(rf"(^|\.){glob}($|\.|\[)", self.name) is not None


class Sites:
    """A design's sites, found by name or by the protocol's address."""

    def __init__(self, listing: str, hardware: Hardware) -> None:
        lines = [line.split() for line in listing.splitlines()]
        self.all = [
            Site(number, name, int(width), int(words), memory == "1")
            for number, (name, width, words, memory) in enumerate(lines)
        ]
        self._hardware = hardware
        self._named = {site.name: site for site in self.all}
        self._banks = {(site.column, site.lane): site for site in self.all if site.column is not None}

    def named(self, name: str) -> Site:
        if name not in self._named:
            raise BadInput(f"{TOP} has no register or memory {name!r}")
        return self._named[name]

    def copies(self, register: str) -> list[Site]:
        """The copies and the parity bit of a protected register such as `u_injector.u_key`."""
        found = [site for site in self.all if site.register.endswith(register)]
        if not found:
            raise BadInput(f"{TOP} has no register {register}")
        return found

    def word_at(self, column: int, row: int, step: int) -> tuple[Site, int]:
        """The memory word at an address of the protocol, just before `step`."""
        hardware = self._hardware
        lane = column - Column.TERMS if Column.TERMS <= column < hardware.model_columns else 0
        if column == Column.RAW:
            other, cell = divmod(row, hardware.cells)
            lane, row = cell % hardware.lanes, ((step ^ other) & 1) * hardware.depth + cell // hardware.lanes
        if (column, lane) not in self._banks:
            raise BadInput(f"this design has no memory for column {column} where hwres's own RTL has it")
        return self._banks[column, lane], row

    def row_of(self, site: Site, word: int, step: int) -> int:
        """The inverse of `word_at`."""
        if site.column != Column.RAW:
            return word
        buffer, index = divmod(word, self._hardware.depth)
        return ((step ^ buffer) & 1) * self._hardware.cells + index * self._hardware.lanes + site.lane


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
            "a campaign finds flip-flops as plain vectors named *_q, and memories as mem"
        )


def _misnamed(netlist: Any) -> Iterator[str]:
    # Simulation knows a register's width by its first packed dimension alone.
    nested = {each["addr"] for each in _nodes(netlist, "PACKARRAYDTYPE")}
    nested |= {each["addr"] for each in _nodes(netlist, "UNPACKARRAYDTYPE") if each["refDTypep"] in nested}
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
            elif holds and variable["dtypep"] in nested:
                yield f"{name} in {module['origName']} has several packed dimensions"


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

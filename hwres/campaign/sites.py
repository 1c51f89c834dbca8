"""The flip-flops and memories of `hwres_top`, and what a difference in each of them means."""

import re
from enum import IntEnum
from functools import cached_property

from hwres.device import sites
from hwres.errors import BadInput
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Column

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


class Site(sites.Site):
    """With what its name says of it."""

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
            return {None: Role.CONTROL, int(Column.RAW): Role.STATE}.get(self.column, Role.MODEL)
        fitting = (role for rule, role in _REGISTER_ROLES.items() if re.search(rule, self.name))
        return next(fitting, Role.CONTROL)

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

    def __init__(self, listing: bytes, hardware: Hardware) -> None:
        self.all, self._hardware = Site.listed(listing), hardware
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

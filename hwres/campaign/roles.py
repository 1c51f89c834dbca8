"""What a difference from the fault-free run means in each flip-flop and memory of `hwres_top`."""

import re
from enum import IntEnum
from functools import cache

from hwres.device.sites import Site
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
    BUFFER = 6  # of the link: each request rewrites all that it reads
    INTAKE = 7  # as CONTROL, but between requests it holds only noise, which the next one flushes

    @property
    def lasts(self) -> bool:
        """Whether a difference here, between two requests, is latent damage."""
        return self not in (Role.FLOW, Role.ALARM, Role.BUFFER, Role.INTAKE)


# The first rule that is found in a register's name gives its role.
_REGISTER_ROLES = {
    r"u_alarms\.(g_where\.)?u_(raised|lanes|place)\.": Role.ALARM,
    r"u_config\.u_(start|leak|lane_mask|input_index|output_cell)\.": Role.SETTING,
    r"u_injector\.u_(key|noise|no_scrub)\.|u_sequencer\.u_current\.": Role.SETTING,
    r"u_engine\.|u_core\.u_answer|u_sequencer\.u_pc\.|u_bridge\.u_word\.|\.reported_q$": Role.FLOW,
    r"u_frame\.u_(octet|crc)\.|u_deframe\.u_crc\.|^u_[rt]x\.u_shift\.": Role.FLOW,
    r"^u_queue\.u_(octet|bytes)\.|\.u_signature\.|\.u_history\.": Role.FLOW,
    r"u_deframe\.": Role.INTAKE,
}


@cache
def role_of(site: Site) -> Role:
    if site.name.endswith(("u_deframe.u_buffer.mem", "u_queue.u_bytes.mem", "u_history.u_bytes.mem")):
        return Role.BUFFER
    if site.column == Column.RAW:
        return Role.STATE
    if site.memory:
        return Role.CONTROL if site.column is None else Role.MODEL
    fitting = (role for rule, role in _REGISTER_ROLES.items() if re.search(rule, site.name))
    return next(fitting, Role.CONTROL)

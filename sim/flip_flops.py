"""The flip-flops of a design, the check that covers each, and their values at power-up."""

import random
import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import cocotb

from sim.bench import Handle, settle
from sim.session import internal_names
from sim.upsets import scramble, sites

_ARITHMETIC = ("product_q", "total_q", "sum_q")


class Check(Enum):
    """What must notice an SEU in a flip-flop."""

    REGISTER = auto()  # the parity bit or the copies of an hwres_reg
    DATAPATH = auto()  # the parity bit of an hwres_pipe, or a residue
    NONE = auto()  # nothing need: a CRC or an ECC covers it, or it is part of a check


@dataclass(frozen=True)
class FlipFlop:
    name: str
    handle: Handle
    check: Check


def flip_flops(root: Handle) -> list[FlipFlop]:
    """Every flip-flop below `root`. There is at least one."""
    with internal_names():
        if not _below(root):
            raise LookupError(f"no flip-flop of {root._name} has a name that ends in _q")
    return _below(root)


async def set_register(register: Handle, value: int) -> None:
    """Give an `hwres_reg` a value that its copies agree on, as an SET in front of it would.

    Parity bits are left as they are.
    """
    for flip_flop in flip_flops(register):
        if re.search(r"\b[abc]_q$", flip_flop.name):
            flip_flop.handle.value = value
    await settle()


async def power_up(root: Handle) -> None:
    """Fill the memories and flip-flops with random bits, so that nothing can rely on a zero."""
    await scramble(root)
    # Icarus starts its flip-flops at X, which is stricter still.
    if cocotb.SIM_NAME == "Verilator":
        rng = random.Random(cocotb.RANDOM_SEED)
        for flip_flop in _below(root):
            flip_flop.handle.value = rng.getrandbits(len(flip_flop.handle))
        await settle()


@cache
def _below(root: Handle) -> list[FlipFlop]:
    handles = {name: handle for name, handle in sites(root) if name.endswith("_q")}
    instances: dict[str, set[str]] = {}
    for name in handles:
        instance, variable = _split(name)
        instances.setdefault(instance, set()).add(variable)

    def check_of(name: str) -> Check:
        instance, variable = _split(name)
        variables = instances[instance]
        if "a_q" in variables and len(variables) > 1:
            return Check.REGISTER
        return Check.DATAPATH if "line_q" in variables or variable in _ARITHMETIC else Check.NONE

    return [FlipFlop(name, handle, check_of(name)) for name, handle in handles.items()]


def _split(name: str) -> tuple[str, str]:
    """The instance and the variable of a name such as `u_pc.g_voted.b_q`, without the generate block."""
    scope, _, variable = name.rpartition(".")
    return re.sub(r"(^|\.)g_\w+$", "", scope), variable

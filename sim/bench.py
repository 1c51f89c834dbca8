"""What every bench needs: its settings, a clock, a reset, and time counted in clock cycles.

Benches act at falling edges, when the registers are steady, so both simulators agree on what they see.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import Timer

from hwres.toolchain.cocotb import SETTINGS

Handle = Any  # cocotb makes a handle's attributes as they are asked for
PERIOD_NS = 10
RESET_CYCLES = 2  # the least that hwres_core asks for


@cache
def settings() -> Any:
    """What was given to `Simulation.run`."""
    return json.loads(Path(SETTINGS).read_text())


async def cycles(count: int = 1) -> None:
    """Go on to the falling edge `count` cycles from now, waking Python only once."""
    period = PERIOD_NS * 1000
    await Timer(count * period - int(get_sim_time("ps")) % period, "ps")


def now() -> int:
    """Falling edges since the simulation began."""
    return int(get_sim_time("ps")) // (PERIOD_NS * 1000)


async def settle() -> None:
    """Let logic follow inputs that have just been driven. No clock edge passes."""
    await Timer(1, "ps")


async def start(dut: Handle) -> None:
    """Start the clock, and reset. Drive the other inputs first."""
    await cycles()
    Clock(dut.clk_i, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    await reset(dut)


async def reset(dut: Handle) -> None:
    dut.rst_i.value = 1
    await cycles(RESET_CYCLES)
    dut.rst_i.value = 0
    await cycles(2)

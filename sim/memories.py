"""The words of the core's memories in a simulation, by the columns and rows that the protocol gives them."""

from hwres.faults.sites import rtl_word
from hwres.protocol.table import Column
from sim.bench import Handle
from sim.session import internal_names, tested_hardware
from sim.upsets import find


def memory_word(core: Handle, column: int, row: int) -> Handle:
    """A word of an `hwres_core`. Rows of STATE are counted as they are after a reset."""
    name, word = rtl_word(tested_hardware(), Column.RAW if column == Column.STATE else column, int(row))
    scope = "u_engine.g_injector" if column == Column.FAULTS else "u_engine"
    with internal_names():
        return find(core, f"{scope}.{name}")[word]


def state_words(core: Handle, cell: int) -> list[Handle]:
    """A cell's word in each buffer. After a reset, the first is the one that a step reads."""
    return [memory_word(core, Column.STATE, row) for row in (cell, tested_hardware().cells + cell)]

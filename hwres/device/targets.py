"""Finds the stored bits that a fault in the vocabulary of models means on a device."""

from dataclasses import dataclass

from hwres.compiler.image import TANH_ROWS, Image
from hwres.compiler.placement import NOWHERE
from hwres.errors import BadInput
from hwres.faults.spec import Fault
from hwres.protocol.table import Column


@dataclass(frozen=True)
class Target:
    """Bits of one word. For Column.RAW the row is a cell; a fault with no bits has all of the value's."""

    column: int
    row: int
    mask: int


def targets(fault: Fault, image: Image) -> list[Target]:
    """None at all if the site is not on the device, as those of a pruned neuron may not be."""
    model, bits = image.model, image.model.bits
    index = fault.index or 0
    sizes = {"wout": model.Wout.shape[1], "tanh": TANH_ROWS}
    widths = {"wout": 2 * bits - 1, "tanh": 2 * bits - 6, "state": image.hardware.code_bits(Column.RAW)}
    width = widths.get(fault.site, bits)
    check_below(fault, "index", index, sizes.get(fault.site, model.neurons))
    check_below(fault, "bit", fault.bits.stop - 1, width)
    mask = sum(1 << bit for bit in fault.bits or range(width))

    if fault.site == "tanh":
        return [Target(Column.TANH, index, mask)]
    if fault.site in ("state", "neuron"):
        cell = image.placement.cells[index]
        return [] if cell == NOWHERE else [Target(Column.RAW, cell, mask)]
    places = image.places[fault.site]
    if fault.site == "w":
        places = places[model.W_starts[index] : model.W_starts[index + 1]]
    else:
        places = places[index].reshape(-1, 2)
    check_below(fault, "weight", fault.term, len(places))
    parts = [(places[fault.term], mask)]
    if fault.site == "wout":
        high = image.places["wout_high"][index, fault.term]
        parts = [(places[fault.term], mask & ((1 << (bits - 1)) - 1)), (high, mask >> (bits - 1))]
    return [Target(int(column), int(row), part) for (column, row), part in parts if part and column >= 0]


def rtl_memory(target: Target, lanes: int) -> str:
    """The end of the hierarchical name of the memory that holds a target."""
    if target.column == Column.TANH:
        return "u_tanh.mem"
    if target.column == Column.RAW:
        return f"g_lane[{target.row % lanes}].u_lane.u_state.mem"
    return f"g_lane[{target.column - Column.TERMS}].u_lane.u_terms.mem"


def check_below(fault: Fault, what: str, number: int, limit: int) -> None:
    if number >= limit:
        have = f"they run from 0 to {limit - 1}" if limit else "this model has none"
        raise BadInput(f"fault '{fault}': {fault.site} has no {what} {number}; {have}")

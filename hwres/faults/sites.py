"""The site lookup: from the site that a spec names to words of a device, and from those to the RTL."""

from collections.abc import Sequence
from typing import NamedTuple

from hwres.compiler.image import TANH_ROWS, Image
from hwres.compiler.placement import NOWHERE
from hwres.device.sites import MEMORY_NAMES, Site, find_site
from hwres.errors import BadInput
from hwres.faults.spec import Fault
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Column

CURRENT_BUFFER = "u_sequencer.u_current.a_q"  # the register that says which state buffer a step reads
LANE_REGISTER = "u_multiply.product_q"  # in each lane, the one that the site `lane` means


class WordBits(NamedTuple):
    """Bits of the word at an address of the protocol."""

    column: int
    row: int
    mask: int


def locate(fault: Fault, image: Image) -> list[WordBits]:
    """The bits of a site of the model, such as `state` or `wout`. A fault with no BIT has all the value's.

    The list is empty if the site is not on the device, as can happen with a pruned neuron.
    """
    model = image.model
    bits = model.bits
    index = fault.index or 0
    sizes = {"wout": model.Wout.shape[1], "tanh": TANH_ROWS}
    widths = {"wout": 2 * bits - 1, "tanh": 2 * bits - 6, "state": image.hardware.code_bits(Column.RAW)}
    width = widths.get(fault.site, bits)
    _check_below(fault, "index", index, sizes.get(fault.site, model.neurons))
    _check_below(fault, "bit", fault.bits.stop - 1, width)
    mask = fault.mask or (1 << width) - 1

    if fault.site == "tanh":
        return [WordBits(Column.TANH, index, mask)]
    if fault.site in ("state", "neuron"):
        cell = image.placement.cells[index]
        return [] if cell == NOWHERE else [WordBits(Column.RAW, cell, mask)]
    places = image.places[fault.site]
    if fault.site == "w":
        places = places[model.W_starts[index] : model.W_starts[index + 1]]
    else:
        places = places[index].reshape(-1, 2)
    _check_below(fault, "weight", fault.term, len(places))
    parts = [(places[fault.term], mask)]
    if fault.site == "wout":  # a readout weight fills two words
        high = image.places["wout_high"][index, fault.term]
        parts = [(places[fault.term], mask & ((1 << (bits - 1)) - 1)), (high, mask >> (bits - 1))]
    return [WordBits(int(column), int(row), part) for (column, row), part in parts if part and column >= 0]


def rtl_word(hardware: Hardware, column: int, row: int, current_buffer: int = 0) -> tuple[str, int]:
    """The end of the name of the memory that holds an address of the protocol, and the word in it."""
    if column == Column.RAW:
        other, cell = divmod(row, hardware.cells)
        index, lane = divmod(cell, hardware.lanes)
        buffer = (current_buffer ^ other) & 1
        return _in_lane(lane, MEMORY_NAMES[Column.RAW]), buffer * hardware.depth + index
    if Column.TERMS <= column < hardware.model_columns:
        return _in_lane(column - Column.TERMS, MEMORY_NAMES[Column.TERMS]), row
    return MEMORY_NAMES[Column(column)], row


class SiteMap:
    """The sites of a simulated design, found by name, by a fault, or by an address of the protocol."""

    def __init__(self, sites: Sequence[Site], hardware: Hardware) -> None:
        self.all = sites
        self.hardware = hardware
        self._by_name = {site.name: site for site in sites}
        self._copies: dict[str, list[Site]] = {}

    def named(self, name: str) -> Site:
        """By its whole name, or by any end of it that fits one site."""
        if name not in self._by_name:
            self._by_name[name] = find_site(self.all, name)
        return self._by_name[name]

    def copies(self, register: str) -> list[Site]:
        """The copies and the parity bit of a protected register such as `u_injector.u_key`."""
        if register not in self._copies:
            self._copies[register] = [site for site in self.all if site.register.endswith(register)]
        if not self._copies[register]:
            raise BadInput(f"the simulated design has no register {register}")
        return self._copies[register]

    def words_of(self, fault: Fault) -> tuple[Site, range]:
        """The site and the words of a fault in a `lane`, or in a register or memory that it names."""
        if fault.site == "lane":
            lane = fault.index or 0
            _check_below(fault, "index", lane, self.hardware.lanes)
            site, words = self.named(_in_lane(lane, LANE_REGISTER)), range(1)
        else:
            site = self.named(fault.site)
            if site.memory != (fault.index is not None):
                form = "a memory: give INDEX:BIT" if site.memory else "a register: give only BIT"
                raise BadInput(f"fault '{fault}': {site.name} is {form}")
            first = fault.index or 0
            words = range(first, first + fault.words)
        _check_below(fault, "word", words.stop - 1, site.words)
        _check_below(fault, "bit", fault.bits.stop - 1, site.width)
        return site, words

    def word_at(self, column: int, row: int, current_buffer: int) -> tuple[Site, int]:
        """The memory, and the word in it, at an address of the protocol."""
        name, word = rtl_word(self.hardware, column, row, current_buffer)
        return self.named(name), word

    def row_of(self, site: Site, word: int, current_buffer: int) -> int:
        """The inverse of `word_at`. The column is the site's."""
        if site.column != Column.RAW:
            return word
        buffer, index = divmod(word, self.hardware.depth)
        other = (current_buffer ^ buffer) & 1
        return other * self.hardware.cells + index * self.hardware.lanes + site.lane


def _in_lane(lane: int, name: str) -> str:
    return f"g_lane[{lane}].u_lane.{name}"


def _check_below(fault: Fault, what: str, number: int, limit: int) -> None:
    if number >= limit:
        have = f"they run from 0 to {limit - 1}" if limit else "this model has none"
        raise BadInput(f"fault '{fault}': {fault.site} has no {what} {number}; {have}")

"""Turns a fault into what is done to a device: edits of addressed words, and from those, pokes of bits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hwres.arrays import Wide
from hwres.campaign.sites import Site, Sites
from hwres.compiler.image import Image
from hwres.device.saboteur import Saboteur
from hwres.device.targets import targets
from hwres.errors import BadInput
from hwres.faults.spec import BIT_SITES, RAW_KINDS, WEIGHT_KINDS, Fault
from hwres.protocol.driver import Driver
from hwres.protocol.table import Column, Injector, Link, Op


class Poke(NamedTuple):
    """One bit of the RTL. `kind` is an index of RAW_KINDS; it acts once, or in every cycle if `held`."""

    site: int
    word: int
    bit: int
    kind: int
    held: bool


@dataclass(frozen=True)
class Edit:
    """One of RAW_KINDS, in the `mask` bits of a code word at an address of the protocol."""

    column: int
    row: int
    kind: str
    mask: int

    def applied(self, word: int) -> int:
        return {"stuck0": word & ~self.mask, "stuck1": word | self.mask}.get(self.kind, word ^ self.mask)


@dataclass(frozen=True)
class Damage:
    """Edits, which last if `held`, and perhaps a cell, its code word in the injector's table, and a seed."""

    edits: list[Edit]
    held: bool = False
    entry: tuple[int, int, int] | None = None


def damage_of(fault: Fault, image: Image, sites: Sites) -> Damage:
    """For a fault of the models' vocabulary, or one in a memory that the protocol reaches."""
    lasting = fault.kind != "flip"
    if _is_named(fault):
        site, mask = sites.named(fault.site), sum(1 << bit for bit in fault.bits)
        assert site.column is not None
        rows = dict.fromkeys(sites.row_of(site, word, fault.step) for word, _ in site.bits_of(fault))
        return Damage([Edit(site.column, row, fault.kind, mask) for row in rows], lasting)

    edits = [Edit(place.column, place.row, fault.kind, place.mask) for place in targets(fault, image)]
    if not edits or not (fault.kind in WEIGHT_KINDS or (lasting and fault.site in ("state", "neuron"))):
        return Damage(edits, lasting)
    # What these faults write is the saboteur's to say, so that a spec means the same as in `hwres run`.
    notepad = _Notepad(image)
    saboteur = Saboteur(lambda: notepad, lambda: image)
    saboteur.add(fault, image)
    saboteur.strike(fault.step)
    written = notepad.written
    if fault.kind in WEIGHT_KINDS:
        places = [(edit.column, edit.row) for edit in edits]
        return Damage([Edit(*at, "flip", written[at] ^ int(image.memory[at])) for at in places])
    cell = edits[0].row
    entry = (cell, written[Column.FAULTS, cell], written[Column.INJECTOR, Injector.NOISE])
    return Damage(edits if fault.kind.startswith("stuck") else [], entry=entry)


class _Notepad(Driver):
    """Stands in for a healthy device, and notes what is written to it."""

    def __init__(self, image: Image) -> None:
        self.hardware, self._memory = image.hardware, image.memory
        self.written: dict[tuple[int, int], int] = {}

    def read(self, column: int, row: int, count: int) -> Wide:
        return (
            self._memory[column, row : row + count]
            if column < len(self._memory)
            else np.zeros(count, np.int64)
        )

    def write(self, column: int, row: int, words: ArrayLike, op: Op = Op.WRITE) -> None:
        self.written |= {(column, at): word for at, word in enumerate(np.asarray(words).tolist(), row)}


def pokes_of(fault: Fault, image: Image, sites: Sites) -> list[Poke]:
    if fault.also:
        return [poke for part in fault.parts for poke in pokes_of(part, image, sites)]
    if fault.end is not None or fault.site == "lane":
        raise BadInput(
            f"fault '{fault}': a campaign's faults have no end, and name a lane's register in full"
        )
    if _is_named(fault):
        site, kind = sites.named(fault.site), RAW_KINDS.index(fault.kind)
        return [Poke(site.number, *place, kind, kind > 0) for place in site.bits_of(fault)]
    damage, pokes = damage_of(fault, image, sites), []
    for edit in damage.edits:
        site, word = sites.word_at(edit.column, edit.row, fault.step)
        pokes += _poked(site, word, edit.kind, edit.mask, damage.held)
    if damage.entry:
        cell, entry, noise = damage.entry
        pokes += _poked(*sites.word_at(Column.FAULTS, cell, fault.step), "stuck1", entry)
        for register, value in (("u_injector.u_key", Link.KEY), ("u_injector.u_noise", noise)):
            for site in sites.copies(register):
                pokes += _poked(site, 0, "stuck1", value if site.width > 1 else value.bit_count() & 1)
    return pokes


def _poked(site: Site, word: int, kind: str, mask: int, held: bool = False) -> list[Poke]:
    number = RAW_KINDS.index(kind)
    return [Poke(site.number, word, bit, number, held) for bit in range(site.width) if mask >> bit & 1]


def _is_named(fault: Fault) -> bool:
    return fault.site != "neuron" and fault.site not in BIT_SITES

"""A fault's effect as bits to force in the simulated RTL of a campaign."""

from typing import NamedTuple

from hwres.compiler.image import Image
from hwres.device.bits import BitFault
from hwres.errors import BadInput
from hwres.faults.effect import BitEdit, BitForce, InjectorEntry
from hwres.faults.injection import ARMED
from hwres.faults.lowering import forces_in, lower
from hwres.faults.sites import SiteMap
from hwres.faults.spec import Fault
from hwres.protocol.table import Column


class Poke(NamedTuple):
    """One bit of the RTL. The fault acts once, or in every cycle if `held`."""

    site: int
    word: int
    bit: int
    kind: BitFault
    held: bool


def pokes_of(fault: Fault, image: Image, sites: SiteMap) -> list[Poke]:
    if fault.end is not None:
        raise BadInput(f"fault '{fault}': a campaign's faults have no end")
    effect = lower(fault, image, sites, fault.step)
    forces = list(effect.forces)
    for edit in () if effect.forces else effect.edits:
        site, word = sites.word_at(edit.column, edit.row, fault.step)
        if isinstance(edit, BitEdit):
            forces += forces_in(site, word, edit.mask, edit.kind)
        else:
            healthy = int(image.memory[edit.column, edit.row])
            forces += forces_in(site, word, healthy ^ edit.applied(healthy, image.hardware), BitFault.FLIP)
    if effect.entry:
        forces += _arming(effect.entry, sites)
    return [
        Poke(site.number, word, bit, kind, kind != BitFault.FLIP and not effect.entry)
        for site, word, bit, kind in forces
    ]


def _interleaved_parity(value: int) -> int:
    """The parity bits of a 16-bit hwres_reg."""
    return (value & 0xAAAA).bit_count() % 2 << 1 | (value & 0x5555).bit_count() % 2


def _arming(entry: InjectorEntry, sites: SiteMap) -> list[BitForce]:
    """The bits to set in an injector that holds only zeros."""
    table, row = sites.word_at(Column.FAULTS, entry.cell, 0)
    forces = forces_in(table, row, entry.code_word(sites.hardware), BitFault.STUCK1)
    for register, value in ARMED.items():
        for site in sites.copies(f"u_injector.u_{register.name.lower()}"):
            stored = _interleaved_parity(value) if site.name.endswith("parity_q") else value
            forces += forces_in(site, 0, stored, BitFault.STUCK1)
    return forces

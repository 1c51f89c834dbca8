"""The one lowering from a fault's spec to its effect, so that a spec means the same everywhere."""

import zlib

import numpy as np

from hwres.compiler.image import Image
from hwres.device.bits import BitFault
from hwres.device.sites import Site
from hwres.errors import BadInput
from hwres.faults.effect import STUCK, BitEdit, BitForce, FaultEffect, InjectorEntry, ValueEdit
from hwres.faults.kinds import BIT_KINDS, NEURON_KINDS, WEIGHT_KINDS
from hwres.faults.sites import SiteMap, WordBits, locate
from hwres.faults.spec import Fault
from hwres.protocol.codes import signed
from hwres.protocol.table import Column, Mode


def lower(fault: Fault, image: Image, sites: SiteMap | None = None, current_buffer: int = 0) -> FaultEffect:
    """What `fault` does to a device that holds `image`. Raises BadInput if it has no place there.

    A fault in the RTL needs the simulation's `sites`, and the state buffer that the fault's step reads.
    """
    if fault.address:
        raise BadInput(f"fault '{fault}' is in the configuration, so it needs the bitstream device")
    if not fault.in_rtl:
        return _through_protocol(fault, image)
    if sites is None:
        raise BadInput(
            f"fault '{fault}' names a part of the RTL or a clock cycle, so it needs the sim device"
        )
    if fault.in_model:
        return _model_site_at_cycle(fault, image, sites, current_buffer)
    return _rtl_site(fault, sites, current_buffer)


def seed_of(fault: Fault) -> int:
    """Whatever is random about a fault follows from its spec."""
    return zlib.crc32(str(fault).encode())


def can_come_between_steps(site: Site, kind: BitFault) -> bool:
    """Whether the protocol can put such a fault into an RTL site, so that it needs no clock cycle."""
    if site.column in (None, Column.FAULTS) or kind == BitFault.INTERMITTENT:
        return False
    return kind == BitFault.FLIP or site.column != Column.RAW


def forces_in(site: Site, word: int, mask: int, kind: BitFault) -> list[BitForce]:
    """A force for each bit of `mask`."""
    return [BitForce(site, word, bit, kind) for bit in range(mask.bit_length()) if mask >> bit & 1]


def _through_protocol(fault: Fault, image: Image) -> FaultEffect:
    places = locate(fault, image)
    if not places:
        return FaultEffect()
    if fault.kind in NEURON_KINDS:
        mode, mask = NEURON_KINDS[fault.kind](image.model.bits, seed_of(fault))
        return FaultEffect(entry=InjectorEntry(places[0].row, mode, mask))
    if fault.kind in WEIGHT_KINDS:
        return FaultEffect(_faulty_weight(fault, places, image))
    kind = BIT_KINDS[fault.kind]
    edits = tuple(BitEdit(*place, kind) for place in places)
    if fault.site == "state" and kind != BitFault.FLIP:
        # Every step rewrites a state, so the injector keeps the fault up. A stuck bit also acts at once.
        entry = InjectorEntry(places[0].row, Mode[kind.name], places[0].mask)
        return FaultEffect(edits if kind in STUCK else (), entry)
    return FaultEffect(edits, seed=_noise_seed(fault))


def _faulty_weight(fault: Fault, places: list[WordBits], image: Image) -> tuple[ValueEdit, ...]:
    """A weight of W_out has a low word and a high word. Any other has one."""
    bits = image.model.bits
    words = np.array([image.memory[place.column, place.row] for place in places])
    shifts = [part * (bits - 1) for part in range(len(places))]
    weight = sum(part << shift for part, shift in zip(signed(words, bits).tolist(), shifts, strict=True))
    faulty = WEIGHT_KINDS[fault.kind](weight, fault.deviation, np.random.default_rng(seed_of(fault)))
    limit = 1 << (bits - 1) * len(places)
    value = min(max(round(faulty), -limit), limit - 1)
    return tuple(ValueEdit(*place, value >> shift) for place, shift in zip(places, shifts, strict=True))


def _model_site_at_cycle(fault: Fault, image: Image, sites: SiteMap, current_buffer: int) -> FaultEffect:
    kind = BIT_KINDS[fault.kind]
    forces = []
    for column, row, mask in locate(fault, image):
        in_both_buffers = column == Column.RAW and kind != BitFault.FLIP
        for buffer in (0, 1) if in_both_buffers else (current_buffer,):
            forces += forces_in(*sites.word_at(column, row, buffer), mask, kind)
    return FaultEffect(forces=tuple(forces), cycle=fault.cycle, seed=_noise_seed(fault))


def _rtl_site(fault: Fault, sites: SiteMap, current_buffer: int) -> FaultEffect:
    kind = BIT_KINDS[fault.kind]
    forces = []
    for part in fault.parts:
        site, words = sites.words_of(part)
        forces += [BitForce(site, word, bit, kind) for word in words for bit in part.bits]
    if fault.cycle is not None or not can_come_between_steps(site, kind):
        return FaultEffect(forces=tuple(forces), cycle=fault.cycle or 0, seed=_noise_seed(fault))
    assert site.column is not None
    rows = [sites.row_of(site, word, current_buffer) for word in words]
    return FaultEffect(
        tuple(BitEdit(site.column, row, fault.mask, kind) for row in rows), forces=tuple(forces)
    )


def _noise_seed(fault: Fault) -> int:
    return seed_of(fault) if fault.kind == "intermittent" else 0

"""A fault's effect as timed forces on the bits of a campaign's simulated RTL."""

from collections.abc import Callable, Iterable
from itertools import accumulate, takewhile

from hwres.compiler.image import Image
from hwres.device.bits import BitFault
from hwres.device.probe import NEVER, TimedForce
from hwres.device.sites import Site
from hwres.faults.effect import BitEdit, BitForce, FaultEffect, InjectorEntry
from hwres.faults.injection import ARMED
from hwres.faults.lowering import forces_in
from hwres.faults.sites import SiteMap
from hwres.faults.spec import Fault
from hwres.protocol.table import Column


def upset_steps(fault: Fault, effect: FaultEffect, stop: int) -> list[int]:
    """The steps before `stop` as which the effect's edits are made: one, unless they are intermittent."""
    last = stop if fault.end is None else min(stop, fault.end)
    return list(takewhile(lambda step: step < last, accumulate(effect.recurrences(), initial=fault.step)))


class ForcePlanner:
    """`cycle_before(step)` is the clock cycle at which a fault that comes before that step is injected."""

    def __init__(self, image: Image, sites: SiteMap, cycle_before: Callable[[int], int]) -> None:
        self._image = image
        self._sites = sites
        self._cycle_before = cycle_before

    def forces(self, fault: Fault, effect: FaultEffect, begin: int, stop: int) -> list[TimedForce]:
        """For a fault that begins in cycle `begin`, and is watched up to step `stop`."""
        end = self._cycle_before(fault.end) if fault.end is not None and fault.end < stop else NEVER
        if effect.forces:
            return _timed(effect.forces, begin, end, effect.seed) if begin < end else []
        edits = self._edits(effect, fault.step)
        if effect.sticks_model_words:
            timed = _timed(edits, begin, end)
        elif effect.entry:
            timed = _once([*edits, *self._injector(effect.entry, armed=True)], begin)
        else:
            steps = upset_steps(fault, effect, stop)
            timed = [force for step in steps for force in _once(edits, self._cycle_before(step))]
        if end != NEVER:
            timed += _once(self._undoing(effect), end)
        return timed

    def _edits(self, effect: FaultEffect, step: int) -> list[BitForce]:
        forces = []
        for edit in effect.edits:
            site, word = self._sites.word_at(edit.column, edit.row, current_buffer=step)
            if isinstance(edit, BitEdit):
                kind = BitFault.FLIP if edit.kind == BitFault.INTERMITTENT else edit.kind
                forces += forces_in(site, word, edit.mask, kind)
            else:
                healthy = int(self._image.memory[edit.column, edit.row])
                changed = healthy ^ edit.applied(healthy, self._image.hardware)
                forces += forces_in(site, word, changed, BitFault.FLIP)
        return forces

    def _undoing(self, effect: FaultEffect) -> list[BitForce]:
        if effect.entry:
            return self._injector(effect.entry, armed=False)
        forces = []
        for column, row, *_ in effect.edits:
            forces += _setting(*self._sites.word_at(column, row, 0), int(self._image.memory[column, row]))
        return forces

    def _injector(self, entry: InjectorEntry, *, armed: bool) -> list[BitForce]:
        """Put the entry into the injector and arm it, or else leave only zeros there again."""
        table, row = self._sites.word_at(Column.FAULTS, entry.cell, 0)
        words = [(table, row, entry.code_word(self._sites.hardware))]
        for register, value in ARMED.items():
            for site in self._sites.copies(f"u_injector.u_{register.name.lower()}"):
                is_parity = site.name.endswith("parity_q")
                words.append((site, 0, _parity(value, site.width) if is_parity else value))
        if armed:
            return [force for word in words for force in forces_in(*word, BitFault.STUCK1)]
        return [force for site, word, _ in words for force in _setting(site, word, 0)]


def _parity(value: int, width: int) -> int:
    """`width` interleaved parity bits."""
    parity = 0
    while value:
        parity ^= value % (1 << width)
        value >>= width
    return parity


def _setting(site: Site, word: int, value: int) -> list[BitForce]:
    kinds = (BitFault.STUCK0, BitFault.STUCK1)
    return [BitForce(site, word, bit, kinds[value >> bit & 1]) for bit in range(site.width)]


def _timed(forces: Iterable[BitForce], begin: int, end: int, seed: int = 0) -> list[TimedForce]:
    """A flip acts once, and any other kind until `end`."""
    return [
        TimedForce(site.number, word, bit, kind, begin, begin + 1 if kind == BitFault.FLIP else end, seed)
        for site, word, bit, kind in forces
    ]


def _once(forces: Iterable[BitForce], cycle: int) -> list[TimedForce]:
    return _timed(forces, cycle, cycle + 1)

"""Puts effects into a device through the protocol and its on-chip injector, as on a board."""

import numpy as np

from hwres.arrays import Wide
from hwres.compiler.image import Image
from hwres.device.bits import BitFault
from hwres.faults.effect import BitEdit, FaultEffect, InjectorEntry, WordEdit
from hwres.faults.spec import Fault
from hwres.protocol.driver import Driver
from hwres.protocol.table import Column, Injector, Link, Mode, Op

# What the injector's registers are set to when it is armed, in the order of their rows.
ARMED = {Injector.KEY: int(Link.KEY), Injector.NOISE: 0xACE1}
_BIT_MODES = (Mode.STUCK0, Mode.STUCK1, Mode.INTERMITTENT)


def clear_table(driver: Driver) -> None:
    """The injector's table holds junk after power-up."""
    driver.write(Column.FAULTS, 0, np.zeros(driver.hardware.cells, np.int64))


def arm(driver: Driver, *, scrub: bool = True) -> None:
    driver.write(Column.INJECTOR, Injector.KEY, [*ARMED.values(), int(not scrub)])


def write_entry(driver: Driver, entry: InjectorEntry) -> None:
    driver.write(Column.FAULTS, entry.cell, [entry.code_word(driver.hardware)])


def apply_edit(driver: Driver, edit: WordEdit) -> None:
    word = int(driver.read(edit.column, edit.row, 1)[0])
    driver.write(edit.column, edit.row, [edit.applied(word, driver.hardware)], Op.INJECT)


class LastingFaults:
    """The faults that have begun and not ended, and the injector that keeps them up.

    Only the host writes model memory, so a lasting fault there is applied to every write on its way.
    Any method may be called again if the link fails half-way through it.
    """

    def __init__(self) -> None:
        self.effects: dict[Fault, FaultEffect] = {}
        self._armed = False

    def begin(self, driver: Driver, fault: Fault, effect: FaultEffect) -> None:
        if not self._armed:
            self._arm(driver)
        if fault.kind != "flip":
            self.effects[fault] = effect
            self._refresh(driver, effect)
        self.upset(driver, effect)

    def upset(self, driver: Driver, effect: FaultEffect) -> None:
        """Invert the bits of a flip, or of an intermittent fault in model memory."""
        for edit in effect.edits:
            if not _is_held(edit):
                apply_edit(driver, edit)

    def end(self, driver: Driver, fault: Fault, image: Image) -> None:
        if fault not in self.effects:
            return
        effect = self.effects.pop(fault)
        for column, row, *_ in effect.edits:
            if column != Column.RAW and row < image.memory.shape[1]:
                driver.write(column, row, [image.memory[column, row]], Op.INJECT)
        if self._armed:
            self._refresh(driver, effect)

    def restore(self, driver: Driver) -> None:
        """Put the faults back into a device that may have been reset."""
        self._armed = False
        if self.effects:
            self._arm(driver)

    def as_stored(self, driver: Driver, column: int, row: int, words: Wide) -> Wide:
        """`words`, as a column will hold them from `row` on."""
        words = words.copy()
        for effect in self.effects.values():
            for edit in effect.edits:
                at = edit.row - row
                if edit.column == column and 0 <= at < len(words) and _is_held(edit):
                    words[at] = edit.applied(int(words[at]), driver.hardware)
        return words

    def _arm(self, driver: Driver) -> None:
        clear_table(driver)
        arm(driver)
        self._armed = True
        for effect in self.effects.values():
            self._refresh(driver, effect)

    def _refresh(self, driver: Driver, effect: FaultEffect) -> None:
        """Bring the cell or the words that `effect` is in up to date with all the lasting faults."""
        no_scrub = any(each.sticks_model_words for each in self.effects.values())
        driver.write(Column.INJECTOR, Injector.NO_SCRUB, [int(no_scrub)])
        places = [(edit.column, edit.row) for edit in effect.edits]
        if effect.entry:
            entry = self._entry_for(effect.entry.cell)
            write_entry(driver, entry)
            places = [(Column.RAW, entry.cell)] if entry.mode in (Mode.STUCK0, Mode.STUCK1) else []
        for column, row in places:
            words = self.as_stored(driver, column, row, driver.read(column, row, 1))
            driver.write(column, row, words, Op.INJECT)

    def _entry_for(self, cell: int) -> InjectorEntry:
        """Bit faults of one kind add up. A later fault of another kind takes the cell over."""
        merged = InjectorEntry(cell, Mode.OFF, 0)
        for effect in self.effects.values():
            entry = effect.entry
            if entry and entry.cell == cell:
                adds_up = entry.mode == merged.mode and entry.mode in _BIT_MODES
                merged = entry._replace(mask=entry.mask | merged.mask) if adds_up else entry
        return merged


def _is_held(edit: WordEdit) -> bool:
    return not isinstance(edit, BitEdit) or edit.kind not in (BitFault.FLIP, BitFault.INTERMITTENT)

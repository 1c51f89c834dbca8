"""The engines that run the golden model: `auto`, after the RTL, and `model`, in its place."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hwres.arrays import Wide
from hwres.campaign.continuation import Continuation, Damaged
from hwres.campaign.engines import Engine
from hwres.campaign.roles import Role, role_of
from hwres.campaign.simulation import Access, Method, Remains, Simulation
from hwres.campaign.verdicts import UNKNOWN, Observations, Seen
from hwres.faults.injection import ARMED
from hwres.faults.lowering import lower
from hwres.faults.spec import Fault
from hwres.protocol.codes import encode, signed
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Alarm, Column, Config, Injector, Link, Mode

_MENDED, _LOST = int(Alarm.MEMORY), int(Alarm.MEMORY | Alarm.UNCORRECTED)
_SETTINGS = (Config.START, Config.LEAK, Config.LANE_MASK, Config.INPUT_INDEX, Config.OUTPUT_CELL)


class GoldenEngine(Engine):
    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        self.golden = Continuation(simulation)


class AutoEngine(GoldenEngine):
    """RTL until only memories and settings hold damage, then the golden model."""

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        self.handed_over = 0
        names = ["u_sequencer.u_current", *(f"u_config.u_{row.name.lower()}" for row in _SETTINGS)]
        names += ["u_injector.u_key", "u_injector.u_noise"] * self.workload.hardware.injector
        # Between steps, a register's copies agree.
        self._settings = [self.simulation.carried_at[simulation.sites.copies(name)[0]] for name in names]
        self._healthy = simulation.rewind(0)
        written = [
            *self.workload.image.cells,
            *self.workload.image.common_cells[self.workload.hardware.lanes :],
        ]
        unwritten = self.simulation.state_in(np.arange(len(self._healthy)), 0)
        registers = [at for site, at in self.simulation.carried_at.items() if role_of(site) == Role.SETTING]
        registers = [at for at in registers if at not in self._copies_of("u_sequencer.u_current")]
        self._steady = np.append(np.delete(unwritten, written, axis=1), registers)

    def observe(self, faults: Sequence[Fault], into: Observations) -> None:
        for number, fault in enumerate(faults):
            remains = self.simulation.run(fault, Method.HAND_OVER, into, number)
            if remains is None:
                continue
            damaged = self._damaged(fault, remains, into, number)
            if damaged and self.golden.add(damaged, into):
                self.handed_over += 1
            else:
                self.simulation.run(fault, Method.CONVERGE, into, number)
        self.golden.flush(into)

    def _copies_of(self, register: str) -> list[int]:
        return [self.simulation.carried_at[site] for site in self.simulation.sites.copies(register)]

    def _damaged(self, fault: Fault, remains: Remains, into: Observations, number: int) -> Damaged | None:
        """None if an alarm may yet rise, or a word may yet be mended: the golden model has neither."""
        hardware, image = self.workload.hardware, self.workload.image
        alarms = int(into.seen[number, Seen.ALARMS])
        current, *settings = remains.carried[self._settings].tolist()
        words: dict[tuple[int, int], int] = {
            (Column.CONFIG, row): value
            for row, value in zip(_SETTINGS, settings, strict=False)
            if value != image.memory[Column.CONFIG, row]
        }
        entry, armed = None, settings[len(_SETTINGS) :][:1] == [Link.KEY]
        for site, row, code in remains.patches:
            column = self.simulation.sites.all[site].column
            assert column is not None
            data, raised = read_word(hardware, column, code)
            if raised & ~alarms or (raised == _MENDED and not fault.kind.startswith("stuck")):
                return None
            if column != Column.FAULTS:
                words[column, row] = data
            elif armed:
                entry = (row, golden_entry(hardware, data), settings[-1])
                breaks_codes = hardware.protection != "none" and entry[1] >> hardware.bits < Mode.FORCE
                if breaks_codes and (hardware.protection == "correct" or _LOST & ~alarms):
                    return None

        state = self.simulation.state_in(remains.carried, current)
        if hardware.protection != "none":
            for code in state[encode(hardware, Column.RAW, state) != state].tolist():
                if _LOST & ~alarms or read_word(hardware, Column.RAW, code)[1] != _LOST:
                    return None
        # The step has taken its inputs, and the golden model is about to write them again.
        first = settings[_SETTINGS.index(Config.INPUT_INDEX)] * hardware.lanes
        inputs = np.repeat(self.workload.codes[remains.step], hardware.lanes)
        taken = state.take(np.arange(first, first + len(inputs)), axis=1, mode="wrap")
        if (signed(taken, hardware.bits) != inputs).any():
            return None
        lasting = (remains.carried[self._steady] != self._healthy[self._steady]).any()
        into.seen[number, Seen.LATENT] |= bool(lasting or remains.patches or current != remains.step & 1)
        return Damaged(number, remains.step, *self.simulation.span(fault), state, words, entry)


class ModelEngine(GoldenEngine):
    """The golden model alone, for faults that come between two steps.

    A word with bad check bits raises its alarm when the fault-free run next reads it.
    """

    def observe(self, faults: Sequence[Fault], into: Observations) -> None:
        for number, fault in enumerate(faults):
            self.golden.add(self._damaged(fault, into.seen[number], number), into)
        self.golden.flush(into)

    def _damaged(self, fault: Fault, seen: Wide, number: int) -> Damaged:
        hardware, image, sites = self.workload.hardware, self.workload.image, self.simulation.sites
        effect = lower(fault, image, sites, fault.step)
        state = self.simulation.state_before(fault.step)
        horizon, stop = self.simulation.span(fault)
        inputs = image.common_cells[hardware.lanes : (1 + image.model.inputs) * hardware.lanes]
        words, reads = {}, []
        seen[Seen.LATENT] = effect.sticks_model_words
        for edit in effect.edits:
            if edit.column == Column.RAW and edit.row % hardware.cells in inputs:
                continue
            memory = state.reshape(-1) if edit.column == Column.RAW else image.memory[edit.column]
            healthy = int(memory[edit.row]) if edit.row < len(memory) else 0
            faulty = edit.applied(healthy, hardware)
            data, raised = read_word(hardware, edit.column, faulty)
            site, word = sites.word_at(edit.column, edit.row, fault.step)
            access, step = self.simulation.next_access(site, word, fault.step, stop)
            if raised and access == Access.READ:
                seen[Seen.ALARMS] |= raised
                reads.append(step)
            rewritten = (
                edit.column == Column.RAW
                and edit.row % hardware.cells not in image.common_cells[: hardware.lanes]
            )
            unmended = raised == _LOST and not rewritten
            seen[Seen.LATENT] |= unmended or (access == Access.UNTOUCHED and faulty != healthy)
            if edit.column == Column.RAW:
                memory[edit.row] = data
            elif data != read_word(hardware, edit.column, healthy)[0]:
                words[edit.column, edit.row] = data
        seen[Seen.ALARM_STEP], seen[Seen.ALARM_CYCLES] = min(reads, default=0), UNKNOWN
        entry = effect.entry and (
            effect.entry.cell,
            golden_entry(hardware, effect.entry.code_word(hardware)),
            ARMED[Injector.NOISE],
        )
        return Damaged(number, fault.step, horizon, stop, state, words, entry)


@lru_cache(maxsize=1 << 12)
def read_word(hardware: Hardware, column: int, code: int) -> tuple[int, int]:
    """The data that the core takes from a code word, and the alarms that reading it raises."""
    mask = (1 << hardware.data_bits(column)) - 1
    if hardware.protection == "none":
        return code & mask, 0
    near = code ^ np.append(
        0, 1 << np.arange(hardware.code_bits(column) * (hardware.protection == "correct"))
    )
    valid = near[encode(hardware, column, near) == near].tolist()
    if not valid:
        return code & mask, _LOST
    return valid[0] & mask, 0 if valid[0] == code else _MENDED


def golden_entry(hardware: Hardware, entry: int) -> int:
    """An entry of the injector's table, as it would be for cells with no check bits."""
    mode = entry >> hardware.code_bits(Column.RAW) & 7
    return mode << hardware.bits | entry & ((1 << hardware.bits) - 1)

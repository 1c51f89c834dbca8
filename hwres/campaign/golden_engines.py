"""The engines that run the golden model: `auto`, after the RTL, and `model`, in its place."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hwres.arrays import Wide
from hwres.campaign.continuation import ArmedInjector, Continuation, DamagedDevice
from hwres.campaign.engines import Engine
from hwres.campaign.interface import Access, Method
from hwres.campaign.roles import Role, role_of
from hwres.campaign.simulation import ResidualState, Simulation, TrialPlan
from hwres.campaign.verdicts import UNKNOWN, Observation, Observations
from hwres.device.bits import BitFault
from hwres.faults.effect import FaultEffect
from hwres.faults.injection import ARMED
from hwres.faults.spec import Fault
from hwres.protocol.codes import encode
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Alarm, Column, Config, Injector, Mode

# The alarms that reading a bad word raises.
_CORRECTED = int(Alarm.MEMORY)
_UNCORRECTED = int(Alarm.MEMORY | Alarm.UNCORRECTED)
_CONFIG_ROWS = (Config.START, Config.LEAK, Config.LANE_MASK, Config.INPUT_INDEX, Config.OUTPUT_CELL)
_CURRENT_BUFFER = "u_sequencer.u_current"


class AutoEngine(Engine):
    """The RTL until only memories and settings hold damage, then the golden model."""

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        self.golden = Continuation(simulation)
        self.handed_over = 0
        # Where each register is among the carried words. Between steps, a register's copies agree.
        self._current_at = self._copies_at(_CURRENT_BUFFER)[0]
        self._config_at = np.array(
            [self._copies_at(f"u_config.u_{row.name.lower()}")[0] for row in _CONFIG_ROWS]
        )
        self._healthy_config = self.workload.image.memory[Column.CONFIG].tolist()
        armed_rows = ARMED if self.workload.hardware.injector else ()
        self._injector_at = {
            row: self._copies_at(f"u_injector.u_{row.name.lower()}")[0] for row in armed_rows
        }
        self._healthy = simulation.rewind(0)
        self._steady_at = self._steady_words()
        self._healthy_steady = self._healthy[self._steady_at].tobytes()

    def observe(self, faults: Sequence[Fault], into: Observations) -> None:
        for number, fault in enumerate(faults):
            self._observe(fault, into, number)
        self.golden.flush(into)

    def _observe(self, fault: Fault, into: Observations, number: int) -> None:
        plan = self.simulation.plan(fault)
        residual = self.simulation.run(plan, Method.HAND_OVER, into, number)
        if residual is None:
            return
        damaged = self._handed_over(plan, residual, into.seen[number], number)
        if damaged and self.golden.add(damaged, into):
            self.handed_over += 1
        else:
            self.simulation.run(plan, Method.CONVERGE, into, number)

    def _copies_at(self, register: str) -> list[int]:
        return [self.simulation.carried_at[site] for site in self.simulation.sites.copies(register)]

    def _steady_words(self) -> Wide:
        """The carried words that no step of the fault-free run changes."""
        image = self.workload.image
        written = [*image.cells, *image.common_cells[image.hardware.lanes :]]
        cells = self.simulation.state_in(np.arange(len(self._healthy)), 0)
        swapping = self._copies_at(_CURRENT_BUFFER)
        settings = [
            at
            for site, at in self.simulation.carried_at.items()
            if role_of(site) == Role.SETTING and at not in swapping
        ]
        return np.append(np.delete(cells, written, axis=1), settings)

    def _handed_over(
        self, plan: TrialPlan, residual: ResidualState, seen: Wide, number: int
    ) -> DamagedDevice | None:
        """None if an alarm may yet rise, or ECC may yet correct a word: the golden model has neither."""
        hardware = self.workload.hardware
        carried = residual.carried
        alarms = int(seen[Observation.ALARMS])
        config = dict(zip(_CONFIG_ROWS, carried[self._config_at].tolist(), strict=True))
        words: dict[tuple[int, int], int] = {
            (Column.CONFIG, row): value for row, value in config.items() if value != self._healthy_config[row]
        }
        stays_corrected = plan.lasting  # a stuck bit is corrected at every read
        injector = None
        for site, row, code in residual.patches:
            column = self.simulation.sites.all[site].column
            assert column is not None
            data, raised = read_word(hardware, column, code)
            if raised & ~alarms or (raised == _CORRECTED and not stays_corrected):
                return None
            if column != Column.FAULTS:
                words[column, row] = data
            elif carried[self._injector_at[Injector.KEY]] == ARMED[Injector.KEY]:
                noise = int(carried[self._injector_at[Injector.NOISE]])
                injector = ArmedInjector(row, golden_entry(hardware, data), noise)
                breaks_codes = hardware.protection != "none" and injector.entry >> hardware.bits < Mode.FORCE
                if breaks_codes and (hardware.protection == "correct" or _UNCORRECTED & ~alarms):
                    return None

        current = int(carried[self._current_at])
        state = self.simulation.state_in(carried, current)
        if self._may_raise_alarms(state, alarms):
            return None
        if not self._holds_inputs(state, config[Config.INPUT_INDEX], residual.step):
            return None
        steady_differs = carried[self._steady_at].tobytes() != self._healthy_steady
        seen[Observation.LATENT] |= bool(steady_differs or residual.patches or current != residual.step & 1)
        return DamagedDevice(number, residual.step, plan.horizon, plan.stop, state, words, injector)

    def _may_raise_alarms(self, state: Wide, alarms: int) -> bool:
        hardware = self.workload.hardware
        if hardware.protection == "none":
            return False
        bad_words = state[encode(hardware, Column.RAW, state) != state].tolist()
        return any(
            _UNCORRECTED & ~alarms or read_word(hardware, Column.RAW, code)[1] != _UNCORRECTED
            for code in bad_words
        )

    def _holds_inputs(self, state: Wide, input_index: int, step: int) -> bool:
        """The step has taken its inputs, and the golden model is about to write them again."""
        hardware = self.workload.hardware
        cells = state.reshape(2, hardware.depth, hardware.lanes)
        mask = (1 << hardware.bits) - 1
        return all(
            word & mask == code & mask
            for index, code in enumerate(self.workload.codes[step].tolist(), input_index)
            for word in cells[:, index % hardware.depth].ravel().tolist()
        )


class ModelEngine(AutoEngine):
    """The golden model alone, for a fault that comes between two steps and neither ends nor recurs.

    A word with bad check bits raises its alarm when the fault-free run next reads it. A campaign draws
    only faults that this can follow. Any other starts in the RTL, as with `auto`.
    """

    def _observe(self, fault: Fault, into: Observations, number: int) -> None:
        effect = self.simulation.effect_of(fault)
        if self._needs_rtl(fault, effect):
            super()._observe(fault, into, number)
        else:
            self.golden.add(self._damaged(fault, effect, into.seen[number], number), into)

    def _needs_rtl(self, fault: Fault, effect: FaultEffect) -> bool:
        timed = effect.cycle is not None or fault.end is not None or effect.bit_fault == BitFault.INTERMITTENT
        in_program = any(edit.column == Column.PROGRAM for edit in effect.edits)
        checked = self.workload.hardware.protection != "none"
        breaks_codes = checked and effect.entry is not None and effect.entry.mode < Mode.FORCE
        return timed or in_program or breaks_codes

    def _damaged(self, fault: Fault, effect: FaultEffect, seen: Wide, number: int) -> DamagedDevice:
        hardware = self.workload.hardware
        image = self.workload.image
        state = self.simulation.state_before(fault.step)
        horizon, stop = self.simulation.span(fault.step)
        constants = image.common_cells[: hardware.lanes]
        inputs = image.common_cells[hardware.lanes : (1 + image.model.inputs) * hardware.lanes]
        words = {}
        alarm_steps = []
        latent = effect.sticks_model_words
        for edit in effect.edits:
            in_state = edit.column == Column.RAW
            if in_state and edit.row % hardware.cells in inputs:
                continue  # the step writes its inputs before it reads them
            memory = state.reshape(-1) if in_state else image.memory[edit.column]
            healthy = int(memory[edit.row]) if edit.row < len(memory) else 0
            faulty = edit.applied(healthy, hardware)
            data, raised = read_word(hardware, edit.column, faulty)
            site, word = self.simulation.sites.word_at(edit.column, edit.row, current_buffer=fault.step)
            access, step = self.simulation.next_access(site, word, fault.step, stop)
            if raised and access == Access.READ:
                seen[Observation.ALARMS] |= raised
                alarm_steps.append(step)
            rewritten = in_state and edit.row % hardware.cells not in constants
            latent |= raised == _UNCORRECTED and not rewritten
            latent |= access == Access.UNTOUCHED and faulty != healthy
            if in_state:
                memory[edit.row] = data
            elif data != read_word(hardware, edit.column, healthy)[0]:
                words[edit.column, edit.row] = data
        seen[Observation.LATENT] = latent
        seen[Observation.ALARM_STEP] = min(alarm_steps, default=0)
        seen[Observation.ALARM_CYCLES] = UNKNOWN
        injector = None
        if effect.entry:
            entry = golden_entry(hardware, effect.entry.code_word(hardware))
            injector = ArmedInjector(effect.entry.cell, entry, ARMED[Injector.NOISE])
        return DamagedDevice(number, fault.step, horizon, stop, state, words, injector)


@lru_cache(maxsize=1 << 12)
def read_word(hardware: Hardware, column: int, code: int) -> tuple[int, int]:
    """The data that the core takes from a code word, and the alarms that reading it raises."""
    mask = (1 << hardware.data_bits(column)) - 1
    if hardware.protection == "none":
        return code & mask, 0
    correctable_bits = hardware.code_bits(column) if hardware.protection == "correct" else 0
    near = code ^ np.append(0, 1 << np.arange(correctable_bits))
    valid = near[encode(hardware, column, near) == near].tolist()
    if not valid:
        return code & mask, _UNCORRECTED
    return valid[0] & mask, 0 if valid[0] == code else _CORRECTED


def golden_entry(hardware: Hardware, entry: int) -> int:
    """An entry of the injector's table, as it would be for cells with no check bits."""
    mode = entry >> hardware.code_bits(Column.RAW) & 7
    return mode << hardware.bits | entry & ((1 << hardware.bits) - 1)

"""The engine for a board: its own injector does the damage, over the serial line."""

from collections.abc import Sequence

import numpy as np

from hwres.campaign.engines import Engine
from hwres.campaign.simulation import Simulation
from hwres.campaign.verdicts import UNKNOWN, Observations, Seen
from hwres.device.device import Device
from hwres.errors import DeviceFailed
from hwres.faults import injection
from hwres.faults.effect import FaultEffect
from hwres.faults.lowering import lower
from hwres.faults.spec import Fault
from hwres.protocol.codes import signed
from hwres.protocol.table import Column, Injector, Mode, Op
from hwres.protocol.transport import NoAnswer, NotCommitted, PortLost

# A noisy line loses frames too, so a fault that seems to have done so must do it every time.
_TRIES = 3


class DeviceEngine(Engine):
    """Starts each fault from the fault-free state at its step, and undoes it afterwards."""

    def __init__(self, simulation: Simulation, device: Device) -> None:
        super().__init__(simulation)
        self._device, self._loaded = device, False

    def observe(self, faults: Sequence[Fault], into: Observations) -> None:
        for number, fault in enumerate(faults):
            for _ in range(_TRIES):
                into.seen[number], into.errors[number] = 0, 0
                if self._try(fault, into, number):
                    break

    def _load(self) -> None:
        """Also proves that the device is healthy, so that no verdict is owed to an older fault."""
        workload, driver = self.workload, self._device.driver
        driver.transport.reset()
        workload.load(self._device)
        injection.clear_table(driver)
        # An upset program may run words beyond the model's, and they must be as in simulation.
        rows = workload.image.memory.shape[1]
        for column in range(Column.PROGRAM, workload.hardware.model_columns):
            driver.write(column, rows, np.zeros(workload.hardware.words - rows, np.int64))
        self._device.commit()
        block = self._device.step(workload.codes[: workload.block], states=False)
        outputs = block.trace[:, workload.model.neurons :]
        if block.alarms.any() or (outputs != workload.expected[: len(outputs)]).any():
            raise DeviceFailed("with no fault injected, the device raises an alarm or gives wrong outputs")
        self._loaded = True

    def _try(self, fault: Fault, into: Observations, number: int) -> bool:
        """Whether every frame came back."""
        if not self._loaded:
            self._load()
        driver, seen = self._device.driver, into.seen[number]
        effect = lower(fault, self.workload.image, self.simulation.sites, fault.step)
        driver.write(Column.RAW, 0, self.simulation.state_before(fault.step).ravel())
        driver.seek(fault.step)
        self._inject(effect)
        driver.clear_alarms()
        horizon, stop = self.simulation.span(fault)
        reached = self._watch(fault.step, horizon, stop, into, number)
        if reached < stop:
            seen[[Seen.HANG, Seen.LATENT, Seen.LOST]] = 1, 1, max(0, horizon - reached)
            self._loaded = False
            return False
        seen[Seen.LATENT] = self._undo(effect, stop)
        return True

    def _inject(self, effect: FaultEffect) -> None:
        driver = self._device.driver
        injection.arm(driver, scrub=not effect.sticks_model_words)
        for edit in effect.edits:
            injection.apply_edit(driver, edit)
        if effect.entry:
            injection.write_entry(driver, effect.entry)

    def _watch(self, step: int, horizon: int, stop: int, into: Observations, number: int) -> int:
        """Returns the first step that gave no output."""
        workload, driver, seen = self.workload, self._device.driver, into.seen[number]
        model = workload.model
        seen[Seen.ALARM_CYCLES] = UNKNOWN
        while step < stop:
            codes = workload.codes[step : min(stop, step + driver.capacity(model.inputs, model.outputs, 0))]
            try:
                words, alarms = driver.step(step, codes, model.outputs, 0)
            except PortLost:
                raise
            except (NoAnswer, NotCommitted) as error:
                seen[Seen.REJECTED] = isinstance(error, NotCommitted)
                break
            errors = np.abs(signed(words, model.bits) - workload.expected[step : step + len(words)])
            errors[max(0, horizon - step) :] = 0
            np.maximum(into.errors[number], errors.max(axis=0, initial=0), out=into.errors[number])
            seen[Seen.ESCAPED] |= errors[alarms == 0].any()
            if alarms.any() and not seen[Seen.ALARMS]:
                seen[Seen.ALARM_STEP] = step + np.argmax(alarms != 0)
            seen[Seen.ALARMS] |= np.bitwise_or.reduce(alarms)
            step += len(words)
            if len(words) < len(codes):
                seen[Seen.REJECTED] = 1
                break
        return step

    def _undo(self, effect: FaultEffect, stop: int) -> bool:
        """Returns whether any damage was left."""
        driver, memory = self._device.driver, self.workload.image.memory
        state = driver.read(Column.RAW, 0, 2 * self.workload.hardware.cells)
        latent = bool(
            effect.sticks_model_words
            or effect.entry
            or (state != self.simulation.state_after(stop).ravel()).any()
        )
        for edit in effect.edits:
            if edit.column != Column.RAW:
                healthy = memory[edit.column, edit.row] if edit.row < memory.shape[1] else 0
                latent |= bool(driver.read(edit.column, edit.row, 1)[0] != healthy)
                driver.write(edit.column, edit.row, [healthy], Op.INJECT)
        if effect.entry:
            injection.write_entry(driver, effect.entry._replace(mode=Mode.OFF, mask=0))
        driver.write(Column.INJECTOR, Injector.KEY, [0])
        return latent

"""The whole design through its UART pins, with the driver and the controller that run a real board."""

import cocotb
import numpy as np
import pytest
from cocotb.task import bridge

from hwres.control.controller import Controller, Result
from hwres.faults.device import FaultyDevice
from hwres.faults.sites import rtl_word
from hwres.model import golden
from hwres.protocol import framing
from hwres.protocol.driver import Driver
from hwres.protocol.table import Alarm, Column, Config, Op
from hwres.training.loading import load
from hwres.verify.lockstep import compare
from sim.bench import Handle, cycles, now
from sim.pins import FASTEST, UartPins
from sim.session import seeded, tally, told
from sim.upsets import Upset, find, scramble

ROWS = 6  # in each phase of the closed loop


async def _connect(dut: Handle, divisor: int = FASTEST) -> tuple[UartPins, Driver]:
    await scramble(dut)
    pins = await UartPins.open(dut, told().hardware, divisor)
    return pins, await bridge(Driver)(pins)


@cocotb.test()
async def the_device_reports_its_parameters_at_another_baud_rate(dut: Handle) -> None:
    _, driver = await _connect(dut, divisor=13)
    assert driver.hardware == told().hardware
    assert (await bridge(driver.health)()).alarms == Alarm.RESET
    assert not driver.damaged


@cocotb.test()
async def a_break_resets_the_registers_and_keeps_the_memories(dut: Handle) -> None:
    pins, driver = await _connect(dut)

    def host() -> None:
        driver.write(Column.CONFIG, Config.LEAK, [77])
        driver.write(Column.STATE, 0, [0xC0, 0xDB, 3])
        driver.clear_alarms()
        assert (driver.read(Column.CONFIG, Config.LEAK, 1)[0], driver.health().alarms) == (77, 0)
        pins.write(framing.request(Op.READ, 0, Column.TANH, 0, 60000, 2))  # a reply that is cut short
        pins.reset()
        assert (driver.read(Column.CONFIG, Config.LEAK, 1)[0], driver.health().alarms) == (0, Alarm.RESET)
        assert driver.read(Column.STATE, 0, 3).tolist() == [0xC0, 0xDB, 3]
        assert not driver.damaged

    await bridge(host)()


@cocotb.test()
async def the_watchdog_ends_a_step_that_never_would(dut: Handle) -> None:
    """Without protection there is no watchdog, and a break must do its work."""
    pins, driver = await _connect(dut)
    hardware = told().hardware

    def hang() -> None:
        # No word of this program is marked last. It commits on the checksum of each column's first word.
        driver.write(Column.PROGRAM, 0, np.zeros(hardware.words, np.int64))
        assert driver.commit(
            np.array([driver.read(column, 0, 1) for column in range(hardware.model_columns)])
        )
        driver.clear_alarms()
        pins.write(framing.request(Op.STEP, 0, Column.STATE, 0, 0, 1, b"\0"))

    await bridge(hang)()
    began = now()
    await cycles(2 * hardware.words)
    assert dut.busy_o.value == 1, "the core is not in a step"
    assert await pins.receive(64) == b""
    if hardware.protection == "none":
        assert dut.busy_o.value == 1
        await pins.send_break()
    else:
        assert now() - began < pins.patience, "the watchdog did not bite"
    health = await bridge(driver.health)()
    assert not health.committed
    assert Alarm.RESET in health.alarms
    assert (Alarm.WATCHDOG in health.alarms) == (hardware.protection != "none")


@cocotb.test()
async def the_controller_prunes_the_broken_neurons_and_no_other(dut: Handle) -> None:
    pins, _ = await _connect(dut)
    model, hardware = load(told().model or ""), told().hardware
    codes, _ = model.encode(model.train_u[: 3 * ROWS], model.train_y[: 3 * ROWS])
    expected = golden.run(model, codes)
    # Bits that are stuck at 1 would not show in a neuron that sits at the top of its range.
    lively = np.flatnonzero(model.alive & (~expected[2 * ROWS :, : model.neurons] & 63).any(axis=0))
    if len(lively) < 4 or len(codes) < 3 * ROWS:
        pytest.skip("this model has too few neurons or training rows to lose two")
    flipped, stuck, crazed = seeded().choice(lively, 3, replace=False).tolist()
    device = await bridge(FaultyDevice)(pins)
    controller = await bridge(Controller)(device, model, recovery="prune", patience=0)

    async def phase(number: int) -> Result:
        rows = slice(number * ROWS, (number + 1) * ROWS)
        result = await bridge(controller.run)(model.train_u[rows], model.train_y[rows], states=True)
        assert result.valid.all(), f"rows were lost: {[str(event) for event in result.events]}"
        assert result.checked.all()
        return result

    def words(neuron: int) -> list[Handle]:
        """In both buffers. Changed RTL may keep its state elsewhere: then the injector has to do."""
        cell = int(device.image.cells[neuron])
        try:
            places = [rtl_word(hardware, Column.RAW, cell, buffer) for buffer in range(2)]
            return [find(dut, f"u_node.u_core.u_engine.{name}")[word] for name, word in places]
        except LookupError:
            if not told().changed:
                raise
            if not hardware.injector:
                pytest.skip("this RTL has neither an injector nor the state memories of hwres_lane")
            return []

    # A healthy start, then a flip, which must leave no mark on the results.
    healthy = await phase(0)
    assert not healthy.events, f"a healthy device was blamed: {healthy.events[0]}"
    for word in words(flipped):
        await Upset(word, [hardware.bits - 2]).begin()
    if not words(flipped):
        await bridge(device.inject)(f"flip:state:{flipped}:{hardware.bits - 2}@{ROWS}")
    upset = await phase(1)
    assert upset.pruned == model.pruned_neurons, "a neuron was pruned for a flip"
    assert upset.events or hardware.protection == "none", "the flip went unnoticed"
    expected, results = expected[: 2 * ROWS], (healthy, upset)
    tally(
        compare(model, expected[:, : model.neurons], np.vstack([np.asarray(one.states) for one in results]))
    )
    predictions = np.concatenate([one.predictions for one in results]).reshape(2 * ROWS, -1)
    assert np.array_equal(predictions, model.decode(expected[:, model.neurons :]))

    # Six stuck bits, which no code corrects, in the real memory; and a Byzantine neuron from the injector.
    upsets = [Upset(word, range(6), "stuck1") for word in words(stuck)]
    for each in upsets:
        await each.begin()
    if not upsets:
        await bridge(device.inject)(f"stuck1:state:{stuck}:0-5@{2 * ROWS}")
    if hardware.injector:
        await bridge(device.inject)(f"byzantine:neuron:{crazed}@{2 * ROWS}")
    repaired = await phase(2)
    assert all(each.changes for each in upsets)
    assert repaired.pruned == sorted([*model.pruned_neurons, stuck, *[crazed] * hardware.injector])

    # What the device now computes is the refitted model, to the bit.
    state = controller.context.state
    block = await bridge(device.step)(codes[:ROWS])
    steps, alive = len(block.trace), np.append(repaired.model.alive, np.ones(model.outputs, np.bool_))
    assert steps
    assert not np.array_equal(repaired.model.Wout, model.Wout)
    tally(compare(model, golden.run(repaired.model, codes[:steps], state), block.trace * alive))

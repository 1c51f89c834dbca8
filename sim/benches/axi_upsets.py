"""The protection of `hwres_axi`: code words across its bus, and SEUs in its own registers."""

import random

import cocotb
import numpy as np
from cocotb.task import bridge

from hwres.compiler.image import compile_model
from hwres.device.device import Device
from hwres.device.transports.axi import AxiTransport
from hwres.model import golden
from hwres.protocol import registers
from hwres.protocol.registers import COMMAND, CONTROL, CURSOR, DATA, EVENTS, STATUS
from hwres.protocol.signature import signatures
from hwres.protocol.table import Alarm, Column
from hwres.verify.lockstep import compare
from sim.axi import WASHOUT, AxiPorts, ProcessorBus, built_in_model, samples
from sim.bench import Handle, cycles
from sim.flip_flops import Check, flip_flops
from sim.session import count_states, internal_names, tested_hardware
from sim.upsets import StoredBitFault, find


@cocotb.test()
async def the_driver_loads_reads_back_and_steps_over_the_bus(dut: Handle) -> None:
    model = built_in_model()
    ports = await AxiPorts.open(dut, model)
    image = compile_model(model, tested_hardware())
    codes = samples(model, 4)
    trace = golden.run(model, codes)
    zero = 0 * trace[0]

    def host() -> None:
        device = Device(AxiTransport(ProcessorBus(ports)))
        driver = device.driver
        assert device.hardware == tested_hardware()
        assert driver.health().alarms == Alarm.RESET
        assert device.load(image)
        assert driver.read(Column.TANH, 250, 6).tolist() == image.memory[Column.TANH, 250:256].tolist()
        count_states(compare(model, trace, device.run(zero, codes, other=0).trace))

        device.set_state(zero, 0)
        (block,) = device.signed_blocks(codes)
        after = signatures(trace, model.alive, model.bits)
        assert block.signature == after[-1]
        assert driver.history(0, len(codes)).signatures.tolist() == (after & 0xFFFFFF).tolist()

        top = tested_hardware().code_bits(Column.TANH) - 1
        driver.write(Column.TANH, 7, [image.memory[Column.TANH, 7] ^ 1 << top])
        assert not device.commit(), "COMMIT missed the highest check bit"
        driver.transport.reset()
        assert driver.health().alarms == Alarm.RESET

    await bridge(host)()


@cocotb.test()
async def an_seu_in_any_register_of_the_wrapper_raises_an_alarm_and_the_bus_goes_on(dut: Handle) -> None:
    ports = await AxiPorts.open(dut, built_in_model())
    ports.stop_stalling()
    await ports.put(CONTROL, pause=1, host=1)
    await ports.put(COMMAND, reset=1)
    await ports.until("owned")
    wanted = Alarm.CONTROL | (Alarm.UNCORRECTED if tested_hardware().protection == "detect" else 0)
    own = [each for each in flip_flops(dut) if not each.name.startswith("u_standalone")]
    for flip_flop in own:
        if flip_flop.check != Check.REGISTER:
            assert flip_flop.name.endswith("bad_q"), f"{flip_flop.name} is not protected"
        await ports.put(CURSOR, column=Column.INFO)
        await ports.put(DATA)
        assert STATUS["alarms"].of(await ports.get(STATUS)) == 0
        await cycles()  # A read ends on a rising edge, where the handshake's registers are still changing.
        await StoredBitFault(flip_flop.handle, [random.randrange(len(flip_flop.handle))]).begin()
        await cycles(6)
        assert STATUS["alarms"].of(await ports.get(STATUS)) == wanted, flip_flop.name
        await ports.put(EVENTS, refused=1)
    assert ports.sink.empty(), "an SEU made a prediction"


@cocotb.test()
async def an_seu_in_a_waiting_prediction_is_outvoted_or_lowers_its_valid_bit(dut: Handle) -> None:
    model = built_in_model()
    ports = await AxiPorts.open(dut, model)
    codes = samples(model, WASHOUT + 1)
    await ports.predict(codes[:WASHOUT])
    ports.stop_stalling()
    ports.sink.pause = True
    ports.send(codes[WASHOUT:])
    await dut.m_axis_tvalid.rising_edge
    await cycles(3)
    with internal_names():
        await StoredBitFault(find(dut, "u_streams.u_word.a_q"), [0]).begin()
    corrects = tested_hardware().protection == "correct"
    assert dut.m_axis_tuser.value == corrects
    await cycles(3)
    ports.sink.pause = False
    words, valid = await ports.receive()
    assert valid[0] == corrects
    assert (words[0] == golden.outputs(model, codes)[0][-1, 0]) == corrects
    assert await ports.get(registers.INVALID) == WASHOUT + (not corrects)


@cocotb.test()
async def an_seu_in_a_waiting_sample_does_not_reach_a_valid_prediction(dut: Handle) -> None:
    model = built_in_model()
    ports = await AxiPorts.open(dut, model)
    codes = samples(model, WASHOUT + 1)
    await ports.put(CONTROL, pause=1)
    ports.send(codes[:1])
    await ports.until("paused")
    with internal_names():
        await StoredBitFault(find(dut, "u_streams.u_samples.u_back.a_q"), [model.bits - 2]).begin()
    await ports.put(CONTROL)
    await ports.receive()
    words, valid = await ports.predict(codes)

    # At `detect` the state has started again from zero, after the wrong sample.
    history = np.vstack([codes[:1], codes]) if tested_hardware().protection == "correct" else codes
    assert valid[-1]
    assert words.tolist() == golden.outputs(model, history)[0][-len(codes) :].ravel().tolist()

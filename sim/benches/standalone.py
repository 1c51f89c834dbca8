"""What `hwres_standalone` adds round the supervisor and the core: handshakes, a host's bus, and alarms."""

import random
import re

import cocotb
import numpy as np

from hwres.protocol.table import Alarm, Column, Config, Supervisor
from sim.bench import Handle, cycles, reset
from sim.flip_flops import Check, flip_flops, set_register
from sim.session import tested_hardware
from sim.standalone import Standalone, running
from sim.upsets import StoredBitFault

_ALARM_LATENCY = 8  # cycles from an error to its alarm, at most
_SCOPES = {Supervisor.CORRECTED: "g_corrects."}


async def _begin_step(design: Standalone) -> None:
    await design.feed(np.zeros(design.image.model.inputs, np.int32))
    await design.apply(out_ready=0)


async def _output_waits(design: Standalone) -> None:
    await _begin_step(design)
    await design.until("out_valid", 4 * design.supervision.step_cycles)


@cocotb.test()
async def a_flip_of_any_protected_register_raises_the_control_alarm(dut: Handle) -> None:
    design = await Standalone.open(dut)
    await design.switch_on()
    corrects = tested_hardware().protection == "correct"
    for flip_flop in flip_flops(dut):
        resets_the_alarms = not corrects and re.search(r"u_(failed|resetting)\.a_q", flip_flop.name)
        if flip_flop.check == Check.REGISTER and not resets_the_alarms:
            await reset(design.inputs)
            await cycles(4)
            design.expect("after a reset", alarms=0)
            await StoredBitFault(flip_flop.handle, [random.randrange(len(flip_flop.handle))]).begin()
            await cycles(_ALARM_LATENCY)
            assert Alarm.CONTROL in design.raised, f"after an SEU in {flip_flop.name}"


@cocotb.test()
async def alarms_outlast_reloads_until_a_host_clears_them(dut: Handle) -> None:
    design = await running(dut)
    await design.pulse("control_bad")
    await design.next_test()
    await design.started()
    corrects = tested_hardware().protection == "correct"
    expected = Alarm.CONTROL if corrects else Alarm.CONTROL | Alarm.UNCORRECTED
    design.expect("after an error of the front end", alarms=expected, reloads=not corrects)
    await design.pulse("bus_write", bus_column=Column.INFO)
    design.expect("after a write with no grant", alarms=expected, armed=1)
    await design.borrow_bus()
    await design.write(Column.SUPERVISOR, [0], [0])
    design.expect("after a write elsewhere", alarms=expected)
    await design.clear_alarms()
    design.expect("after a write to INFO", alarms=0)
    await set_register(design.inside("u_core.u_alarms.u_raised"), ~Alarm(0))
    design.expect("with every alarm of the core, and no supervisor", alarms=~Alarm(0))


@cocotb.test()
async def a_host_reads_every_bit_of_the_counters(dut: Handle) -> None:
    design = await running(dut)
    counters = [Supervisor.TESTS, Supervisor.RELOADS]
    counters += [Supervisor.CORRECTED] * (tested_hardware().protection == "correct")
    await design.borrow_bus()
    for row in counters:
        name = row.name.lower()
        count = random.getrandbits(16)
        for value in (count, count ^ 0xFFFF):
            await set_register(design.inside(f"u_supervisor.{_SCOPES.get(row, '')}u_{name}"), value)
            design.expect("once it is set", **{name: value})
            assert await design.read(Column.SUPERVISOR, [row]) == [value]
    assert await design.read(Column.SUPERVISOR | 0x80, counters) == [0] * len(counters)


@cocotb.test()
async def an_upset_in_a_waiting_output_lowers_its_valid_bit_at_once_or_is_outvoted(dut: Handle) -> None:
    design = await running(dut)
    await _output_waits(design)
    word = design.out_data
    await StoredBitFault(design.inside("u_core.u_answer.a_q"), [0]).begin()
    for cycle in range(_ALARM_LATENCY):
        if tested_hardware().protection == "correct":
            design.expect(f"{cycle} cycles after an SEU", out_good=1, out_data=word)
        else:
            design.expect(f"{cycle} cycles after an SEU", out_good=0)
            assert Alarm.UNCORRECTED in design.raised
        await cycles()


@cocotb.test()
async def a_handshake_that_is_out_of_step_causes_a_reload(dut: Handle) -> None:
    """Each is what an SET in front of a register leaves behind."""
    design = await running(dut, period=400)

    async def expect_reload(register: str, value: int, when: str) -> None:
        reloads = design.reloads
        await set_register(design.inside(register), value)
        await cycles()
        if design.inputs.in_valid_i.value:
            await design.until("busy", 4 * design.image.model.inputs)
        await design.tick(in_valid=0, out_ready=1)
        await cycles(2 * design.supervision.step_cycles)
        await design.started()
        design.expect(f"when {register} became {value} {when}", reloads=reloads + 1)

    await expect_reload("u_shown", 1, "with no output")
    await _output_waits(design)
    await expect_reload("u_shown", 2, "while an output waited")
    await design.apply(in_valid=1)
    await design.until("in_ready")
    await expect_reload("u_stepping", 0, "while an input was taken")
    await design.handle["tests_o"].value_change
    await cycles(design.supervision.period + 8)
    await expect_reload("u_stepping", 1, "in a self-test")


@cocotb.test()
async def the_bus_is_granted_only_between_samples_and_tests(dut: Handle) -> None:
    design = await running(dut, period=1000)
    await _output_waits(design)
    await design.tick(bus_request=1)
    await cycles(8)
    design.expect("while an output waits", bus_grant=0)
    await design.tick(out_ready=1)
    await design.until("bus_grant", 8 * design.image.model.outputs)
    tests = design.tests
    await design.apply(in_valid=1)
    await design.next_test()
    design.expect("while the host has the bus", bus_grant=1, in_ready=0, busy=0, tests=tests)
    await design.tick(bus_request=0, in_valid=0)
    design.expect("once the request has fallen", bus_grant=0)
    await design.tick(bus_request=1)
    await design.until("bus_grant", design.supervision.test_cycles)
    design.expect("after the test that was due", tests=tests + 1, reloads=0)


@cocotb.test()
async def a_host_commits_and_aborts_and_each_lost_sample_is_reported(dut: Handle) -> None:
    design = await running(dut)
    await design.pulse("suspend")
    await cycles(4)
    design.expect("once suspended", armed=0, loaded=1, committed=1)
    await _begin_step(design)
    design.expect("in a step", busy=1, dropped=0)
    await design.apply(abort=1)
    design.expect("with an abort", dropped=1)
    await design.pulse("abort")
    design.expect("after an abort", busy=0, dropped=0)

    await design.pulse("uncommit")
    await design.tick(in_valid=1)
    await cycles(4)
    design.expect("with no model", committed=0, loaded=0, in_ready=0, dropped=0, alarms=0)
    await design.pulse("commit", in_valid=0)
    await design.tick(in_valid=1)
    await design.tick(in_valid=0, uncommit=1)
    design.expect("when the model goes in the middle of a sample", dropped=1)
    await design.pulse("commit", uncommit=0)

    await design.borrow_bus()
    await design.write(Column.CONFIG, [Config.LEAK], [0])
    design.expect("after a write to the model", committed=0)
    await design.pulse("arm", bus_request=0)
    await design.started()
    await design.settle()
    design.expect("armed again", armed=1, reloads=0)


@cocotb.test()
async def a_supervisor_that_no_host_has_suspended_is_armed_again(dut: Handle) -> None:
    design = await running(dut)
    await design.pulse("suspend")
    await design.pulse("arm")
    await cycles(2)
    await design.started()
    await design.tick(bus_write=1)
    await set_register(design.inside("u_supervisor.u_suspended"), 1)
    await cycles(4)
    design.expect("after an SET, and a write with no grant", armed=1, loaded=0)
    await design.started()
    await design.settle()

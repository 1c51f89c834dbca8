"""`hwres_standalone`: the supervisor starts a core, tests it, and never vouches for a wrong output."""

import random

import cocotb
import numpy as np

from hwres.compiler.script import operand_bits
from hwres.protocol.codes import encode
from hwres.protocol.signature import echo, signatures
from hwres.protocol.table import Alarm, Column, Supervisor, SupervisorStatus
from sim.bench import Handle, cycles, now, reset
from sim.flip_flops import flip_flops, set_register
from sim.memories import memory_word, state_words
from sim.session import tested_hardware
from sim.standalone import WASHOUT, Standalone, running
from sim.upsets import StoredBitFault

_FLIPS = 40


def _uncorrectable_bits() -> list[int]:
    return [0, 1] if tested_hardware().protection == "correct" else [0]


@cocotb.test()
async def self_tests_leave_the_live_state_alone(dut: Handle) -> None:
    design = await running(dut, period=150)
    while design.tests < 4:
        assert await design.step()
    design.expect("with no fault", alarms=0, reloads=0, corrected=0, reconfigure=0)


@cocotb.test()
async def the_compiler_knows_the_cycles_of_a_start_a_step_and_a_test(dut: Handle) -> None:
    design = await Standalone.open(dut)
    await design.switch_on()
    supervision = design.supervision
    began = now()
    await reset(design.inputs)
    await design.started()
    assert 0 <= supervision.start_cycles - (now() - began) <= 4
    await design.step()
    began = now()
    await design.step()
    assert now() - began == supervision.step_cycles
    await design.handle["tests_o"].value_change
    began = now()
    await design.handle["tests_o"].value_change
    assert now() - began == supervision.period + supervision.test_cycles
    assert supervision.test_share <= 0.1


@cocotb.test()
async def the_signature_echoes_the_inputs_and_outputs(dut: Handle) -> None:
    design = await running(dut)
    await design.pulse("signature_clear")
    await design.step()
    design.expect("after a step", signature=echo(design.sample, design.outputs, design.image.model.bits))


@cocotb.test()
async def a_reload_cures_an_upset_in_a_weight_or_in_idle_memory(dut: Handle) -> None:
    """No sample comes, so only the scrubbing can find them."""
    design = await running(dut, period=1000)
    places = [(Column.TERMS, 0), (Column.TANH, 255), (Column.STATE, int(design.image.cells[0]))]
    for number, (column, row) in enumerate(places, 1):
        word = memory_word(design.inside("u_core"), column, row)
        await StoredBitFault(word, _uncorrectable_bits()).begin()
        await design.next_test()
        await design.started()
        design.expect(f"after an upset in {column.name}", reloads=number, reconfigure=0)
        assert Alarm.UNCORRECTED in design.raised
        await design.settle()
        await design.next_test()


@cocotb.test()
async def scrubbing_corrects_what_ecc_can(dut: Handle) -> None:
    design = await running(dut, period=1000)
    if tested_hardware().protection == "correct":
        word = memory_word(design.inside("u_core"), Column.TANH, 255)
        original = word.value
        await StoredBitFault(word, [3]).begin()
        await design.next_test()
        assert word.value == original
    design.expect("after a test", corrected=tested_hardware().protection == "correct", reloads=0)
    assert await design.step()


@cocotb.test()
async def a_wrong_word_with_good_check_bits_fails_the_test_and_then_the_checksum(dut: Handle) -> None:
    design = await running(dut, period=1000)
    first = sum(len(image.words) for image in design.supervision.images[: Column.TERMS])
    row = int(np.flatnonzero(design.supervision.images[Column.TERMS].words & 0xFFF)[0])
    sound, design.rom[first + row] = design.rom[first + row], 0
    memory_word(design.inside("u_core"), Column.TERMS, row).value = 0
    await design.next_test()
    design.expect(
        "after a failed test", reloads=1, out_good=0, loaded=0, reconfigure=0, alarms=Alarm.UNCORRECTED
    )
    await design.until("reconfigure", design.supervision.start_cycles)
    design.expect("while the ROM is wrong", loaded=0)
    design.rom[first + row] = sound
    await design.started()
    await design.settle()
    await design.next_test()
    design.expect("once it has recovered", reconfigure=0)


@cocotb.test()
async def the_watchdog_notices_when_the_tests_stop(dut: Handle) -> None:
    design = await running(dut)
    limit = 1 << operand_bits(tested_hardware())
    await set_register(design.inside("u_supervisor.u_watchdog.u_count"), limit - 4)
    await cycles(8)
    design.expect("after the timeout", out_good=0, reloads=1)
    assert Alarm.WATCHDOG in design.raised
    await design.started()
    await design.settle()


@cocotb.test()
async def no_upset_in_the_supervisor_makes_a_wrong_output_valid(dut: Handle) -> None:
    design = await running(dut, period=200)
    registers = flip_flops(design.inside("u_supervisor"))
    for register in random.sample(registers, min(_FLIPS, len(registers))):
        await cycles(random.randrange(1, 300))
        await StoredBitFault(register.handle, [random.randrange(len(register.handle))]).begin()
        await design.step_unless_dropped()
    for _ in range(2 * WASHOUT + 2):
        valid = await design.step()
    assert valid


@cocotb.test()
async def a_change_that_tmr_and_check_bits_agree_on_lowers_the_next_valid_bit(dut: Handle) -> None:
    """An SET in front of a register or a memory does that. At `detect`, only the next self-test sees it."""
    design = await running(dut)
    hardware = tested_hardware()
    if hardware.protection != "correct":
        return
    core = design.inside("u_core")
    cell = int(design.image.cells[0])
    changes = [
        [(each.handle, 1) for each in flip_flops(design.inside(f"u_core.{register}"))]
        for register in ("u_config.u_leak", "u_sequencer.u_current")
    ]
    changes.append([(word, int(encode(hardware, Column.RAW, 1))) for word in state_words(core, cell)])
    for reloads, change in enumerate(changes, 1):
        for handle, mask in change:
            handle.value = int(str(handle.value), 2) ^ mask
        assert not await design.step()
        await cycles(8)
        await design.started()
        design.expect("after the change", reloads=reloads)
        while design.steps <= WASHOUT:
            await design.step()
        await design.next_test()


@cocotb.test()
async def a_host_reads_the_counters_suspends_it_by_writing_and_arms_it_again(dut: Handle) -> None:
    design = await running(dut)
    await design.borrow_bus()
    healthy = SupervisorStatus.PRESENT | SupervisorStatus.ARMED | SupervisorStatus.VALID
    assert await design.read(Column.SUPERVISOR, Supervisor) == [healthy, 1, 0, 0]
    await design.clear_alarms()
    await design.pulse("signature_clear", bus_request=0)
    await design.next_test()
    design.expect("once suspended", armed=0, tests=1)
    assert not await design.step()
    model = design.image.model
    assert design.state is not None
    design.expect("for a host", signature=signatures(design.state[None], model.alive, model.bits)[0])
    await design.borrow_bus()
    await design.write(Column.SUPERVISOR, [0], [1])
    await design.tick(bus_request=0)
    await design.started()
    await design.settle()
    design.expect("armed again", armed=1, reloads=0)

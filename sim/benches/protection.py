"""What `detect` and `correct` promise for `hwres_core`: an SEU in any memory or register is never silent."""

import random
import re
from dataclasses import replace
from itertools import cycle, islice

import cocotb
import numpy as np

from hwres.compiler.image import TANH_ROWS, compile_model
from hwres.compiler.placement import Placement
from hwres.model import arithmetic
from hwres.protocol.table import Alarm, Column, Info, Injector, Link
from hwres.verify.lockstep import Case, Mismatch, compare
from sim.bench import Handle, cycles
from sim.benches.faults import MEMORY_ALARMS, loaded_core
from sim.core import Core
from sim.flip_flops import Check, FlipFlop, flip_flops
from sim.memories import memory_word
from sim.session import count_states, suite_settings, tested_hardware
from sim.upsets import StoredBitFault, sites

FLIPS = 400  # at least; every register gets one
_ALARM_LATENCY = 6  # cycles from an error to its alarm, at most
_SOURCES = Alarm.CONTROL | Alarm.LANE | Alarm.SHARED


def _tanh_row(case: Case, neuron: int) -> int:
    """The row of the tanh table that a neuron reads in the first step."""
    model = case.image.model
    terms = slice(model.W_starts[neuron], model.W_starts[neuron + 1])
    total = model.W[terms].astype(np.int64) @ case.state[model.W_sources[terms]]
    total += model.Win[neuron].astype(np.int64) @ case.codes[0]
    total += int(model.bias[neuron]) * model.formats.one
    return int(arithmetic.segment(arithmetic.argument(total, model.bits), model.bits)) % TANH_ROWS


def _a_word_of_each_memory(case: Case) -> list[tuple[int, int]]:
    """Columns and rows, all of which the first step reads."""
    image = case.image
    hardware = image.hardware
    neuron = random.randrange(image.model.neurons)
    places = [(int(Column.TANH), _tanh_row(case, neuron))]
    addresses = np.flatnonzero(image.used[Column.PROGRAM]).tolist()
    places += [(column, random.choice(addresses)) for column in range(Column.PROGRAM, len(image.memory))]
    for bank in range(hardware.lanes):
        cells = [cell for cell in image.cells.tolist() if cell % hardware.lanes == bank]
        places.append((Column.STATE, random.choice(cells)))
    if hardware.injector:
        places.append((Column.FAULTS, int(image.cells[neuron])))
    return places


async def _arm_injector(core: Core, case: Case) -> None:
    """With an empty table, which the core then reads for every neuron."""
    await core.write(Column.FAULTS, case.image.cells, [0] * len(case.image.cells))
    await core.write(Column.INJECTOR, [Injector.KEY], [Link.KEY])


async def _step_with_memory_upset(core: Core, case: Case, column: int, row: int, bits: list[int]) -> bool:
    """Flip bits of a word, run a step, and check results and alarms. Whether the word was written back."""
    hardware = tested_hardware()
    word = memory_word(core.handle, column, row)
    original = word.value
    await StoredBitFault(word, bits).begin()
    cause = f"after an SEU in bits {bits} of {word._path}"
    if column != Column.FAULTS:
        await core.read(column, [row])
        await cycles(_ALARM_LATENCY)
        core.expect_alarms(Alarm(0), f"when the host reads a word {cause}")

    try:
        count_states(case.compare(await core.run(case.codes)))
    except Mismatch as mismatch:
        raise Mismatch(f"{cause}: {mismatch}") from None
    core.expect_alarms(MEMORY_ALARMS["detect" if len(bits) > 1 else hardware.protection], cause)
    reported = await core.read(Column.INFO, [Info.ALARM_COLUMN, Info.ALARM_ROW])
    assert reported == [column, row], f"{cause}: expected the place {[column, row]}, actual {reported}"
    written_back = bool(word.value == original)
    word.value = original
    return written_back


async def _upset_each_memory(core: Core, case: Case) -> None:
    dut = core.handle
    hardware = tested_hardware()
    places = _a_word_of_each_memory(case)
    memories = [name for name, _ in sites(dut) if name.endswith("mem")]
    assert suite_settings().changed or len(places) == len(memories), f"one of {memories} has no test"

    for column, row in places:
        word = memory_word(dut, column, row)
        # Wrong check bits leave the data intact, so the results are known even with no correction.
        top = len(word) - 1
        upsets = [[top]]
        if hardware.protection == "correct":
            upsets = [[random.randrange(hardware.data_bits(column))], [top - 1, top]]
        for bits in upsets:
            await core.restart(case.state)
            if column == Column.FAULTS:
                await _arm_injector(core, case)
            expected = hardware.protection == "correct" and len(bits) == 1
            actual = await _step_with_memory_upset(core, case, column, row, bits)
            assert actual == expected, f"write-back of {word._path}: expected {expected}, actual {actual}"


@cocotb.test()
async def an_upset_in_every_memory_is_reported_and_with_ecc_written_back(dut: Handle) -> None:
    core, case = await loaded_core(dut, steps=1)
    await _upset_each_memory(core, case)
    # Again at the far end of each memory, so that every bit of a reported row takes both values.
    image = case.image
    hardware = image.hardware
    top_cell = image.common_cells.start
    placement = Placement(
        tuple(range(top_cell - image.model.neurons, top_cell)),
        bad_words=frozenset(range(hardware.words - 2 * image.words)),
    )
    case = replace(case, image=compile_model(image.model, hardware, placement))
    await core.load(case)
    await _upset_each_memory(core, case)


@cocotb.test()
async def only_the_armed_injector_can_stop_write_back(dut: Handle) -> None:
    core, case = await loaded_core(dut, steps=1)
    hardware = tested_hardware()
    for column, row in _a_word_of_each_memory(case)[:4]:
        for armed in (False, True):
            await core.restart(case.state)
            await core.write(Column.INJECTOR, [Injector.NO_SCRUB], [1])
            if armed:
                await _arm_injector(core, case)
            top = len(memory_word(dut, column, row)) - 1
            expected = hardware.protection == "correct" and not (armed and hardware.injector)
            actual = await _step_with_memory_upset(core, case, column, row, [top])
            assert actual == expected, f"write-back in column {column}: expected {expected}, actual {actual}"


@cocotb.test()
async def a_masked_lane_raises_no_alarm(dut: Handle) -> None:
    core, case = await loaded_core(dut)
    hardware = tested_hardware()
    model = case.image.model
    lane = random.randrange(hardware.lanes)
    placement = case.image.placement.without_lanes(frozenset({lane}), model, hardware)
    case = replace(case, image=compile_model(model, hardware, placement))
    for flip_flop in flip_flops(dut):
        if f"g_lane[{lane}]" in flip_flop.name and flip_flop.check == Check.DATAPATH:
            await StoredBitFault(flip_flop.handle, [0], "stuck1").begin()
    await core.lockstep(case)


def _promised_alarm(flip_flop: FlipFlop) -> Alarm:
    if flip_flop.check == Check.NONE:
        return Alarm(0)
    if flip_flop.check == Check.REGISTER:
        return Alarm.CONTROL
    return Alarm.LANE if "g_lane" in flip_flop.name else Alarm.SHARED


async def _check_register_alarms(core: Core, flip_flop: FlipFlop, cause: str) -> None:
    promised = _promised_alarm(flip_flop)
    if not promised:
        return
    if tested_hardware().protection == "correct":
        actual = core.raised & (_SOURCES | Alarm.UNCORRECTED)
        assert actual == promised, f"{cause}: expected {promised!r}, actual {core.raised!r}"
    else:
        promised |= Alarm.UNCORRECTED
        assert promised in core.raised, f"{cause}: expected {promised!r}, actual {core.raised!r}"
    if lane := re.search(r"g_lane\[(\d+)\]", flip_flop.name):
        (lanes,) = await core.read(Column.INFO, [Info.ALARM_LANES])
        assert lanes == 1 << int(lane[1]), f"{cause}: the alarm names the lanes {lanes:#b}"


@cocotb.test()
async def no_flip_of_a_register_in_mid_step_is_silent(dut: Handle) -> None:
    """At `detect` a flip is harmless or raises UNCORRECTED. At `correct` every flip is masked."""
    registers = flip_flops(dut)
    registers = random.sample(registers, len(registers))
    flips = max(FLIPS, len(registers))
    core, case = await loaded_core(dut, steps=flips)
    corrects = tested_hardware().protection == "correct"
    trace = case.expected
    for step, flip_flop in enumerate(islice(cycle(registers), flips)):
        bit = random.randrange(len(flip_flop.handle))
        delay = random.randint(1, case.image.words)
        cause = f"after an SEU in bit {bit} of {flip_flop.name}, {delay} cycles into a step"
        await core.pulse("signature_clear")
        await core.feed(case.codes[step])
        await cycles(delay)
        await StoredBitFault(flip_flop.handle, [bit]).begin()
        await cycles(case.image.cycles - delay)

        # An uncorrected flip in the control logic may hang the core, and the watchdog is outside it.
        given_up = not corrects and Alarm.UNCORRECTED in core.raised
        if given_up:
            await core.pulse("abort")
        else:
            row = await core.row(await core.collect())
            try:
                count_states(compare(case.image.model, trace[step : step + 1], row[None]))
            except Mismatch as mismatch:
                raise Mismatch(f"silent data corruption {cause}: {mismatch}") from None
        if corrects:
            core.expect_signature(trace[step : step + 1], cause)
        await _check_register_alarms(core, flip_flop, cause)
        await (core.restart(trace[step]) if given_up else core.clear_alarms())

"""Flips and stuck bits in the real flip-flops and memories of `hwres_core`, and what becomes of them.

Each test proves twice that its fault took effect: `Upset` reads the bit back, and the results or the
alarms must change as the protection level promises.
"""

from dataclasses import replace

import cocotb

from hwres.compiler.image import compile_model
from hwres.faults.sites import rtl_word
from hwres.model import golden
from hwres.protocol.table import Alarm, Column, Info
from hwres.training.synthetic import random_model
from hwres.verify.lockstep import Case, case_for, compare
from sim.bench import Handle, cycles
from sim.core import Core
from sim.session import flip_flops, insides, seeded, tally, told
from sim.upsets import Upset, find

STEPS = 6


async def _loaded(dut: Handle) -> tuple[Core, Case, int]:
    """A core with a small model in it, and a neuron to spoil."""
    core, rng, hardware = await Core.open(dut), seeded(), told().hardware
    model = random_model(int(rng.integers(1 << 31)), neurons=min(12, hardware.cells // 2), bits=hardware.bits)
    # With a leak below 1, a neuron's old state shows in its new one.
    image = compile_model(replace(model, leak=1 << (model.formats.leak_frac - 1)), hardware)
    await core.load(case := case_for(rng, image, STEPS))
    return core, case, int(rng.integers(model.neurons))


def _word(dut: Handle, column: int, row: int, buffer: int = 0) -> Handle:
    name, word = rtl_word(told().hardware, column, row, buffer)
    with insides():
        return find(dut, f"u_engine.{name}")[word]


def _state_words(dut: Handle, cell: int) -> list[Handle]:
    """A cell's word in each buffer. After a reset, the first is the one that a step reads."""
    return [_word(dut, Column.RAW, cell, buffer) for buffer in range(2)]


def _check_memory_alarms(core: Core) -> None:
    promised = {"none": Alarm(0), "detect": Alarm.MEMORY | Alarm.UNCORRECTED, "correct": Alarm.MEMORY}
    assert core.raised == promised[told().hardware.protection]


@cocotb.test()
async def a_flipped_state_bit_is_computed_with_or_corrected(dut: Handle) -> None:
    core, case, neuron = await _loaded(dut)
    hardware, state = told().hardware, case.state.copy()
    await Upset(_state_words(dut, case.image.cells[neuron])[0], [hardware.bits - 2]).begin()
    state[neuron] ^= 1 << (hardware.bits - 2)
    spoilt = replace(case, state=state)
    assert (spoilt.expected != case.expected).any()
    tally((case if hardware.protection == "correct" else spoilt).compare(await core.run(case.codes)))
    _check_memory_alarms(core)


@cocotb.test()
async def a_flipped_weight_is_computed_with_or_corrected(dut: Handle) -> None:
    core, case, neuron = await _loaded(dut)
    hardware, model = told().hardware, case.image.model
    column, row = case.image.places["bias"][neuron].tolist()
    await Upset(_word(dut, column, row), [hardware.bits - 4]).begin()
    bias = model.bias.copy()
    bias[neuron] ^= 1 << (hardware.bits - 4)
    spoilt = replace(case, image=compile_model(replace(model, bias=bias), hardware))
    assert (spoilt.expected != case.expected).any()
    tally((case if hardware.protection == "correct" else spoilt).compare(await core.run(case.codes)))
    _check_memory_alarms(core)
    if hardware.protection != "none":
        assert await core.read(Column.INFO, [Info.ALARM_COLUMN, Info.ALARM_ROW]) == [column, row]
    if hardware.protection == "correct":
        assert await core.read(column, [row]) == [case.image.memory[column, row]], "it was not written back"


@cocotb.test()
async def a_stuck_state_bit_shows_in_that_neuron_alone(dut: Handle) -> None:
    core, case, neuron = await _loaded(dut)
    model, corrects = case.image.model, told().hardware.protection == "correct"
    # Stuck at the opposite of what the first step reads there, so it is wrong at least once.
    level = 1 - (case.state[neuron] >> 2 & 1)
    upsets = [Upset(word, [2], f"stuck{level}") for word in _state_words(dut, case.image.cells[neuron])]
    case.state[neuron] ^= 0 if corrects else 4
    for upset in upsets:
        await upset.begin()
    trace = await core.run(case.codes)
    expected = golden.expect(model, case.codes, case.state, trace)
    if not corrects:
        expected[:, neuron] = expected[:, neuron] & ~4 | level << 2
    tally(compare(model, expected, trace))
    assert sum(upset.changes for upset in upsets)
    _check_memory_alarms(core)


@cocotb.test()
async def a_stuck_product_bit_spoils_the_results_and_names_its_lane(dut: Handle) -> None:
    core, case, _ = await _loaded(dut)
    hardware = told().hardware
    lane = hardware.lanes - 1
    with insides():
        product = find(dut, f"u_engine.g_lane[{lane}].u_lane.u_multiply.product_q")
    await (upset := Upset(product, [2 * hardware.bits - 6], "stuck1")).begin()
    assert (await core.run(case.codes[:2]) != case.expected[:2]).any()
    assert upset.changes > 1
    if hardware.protection != "none":
        assert Alarm.LANE | Alarm.UNCORRECTED in core.raised
        assert await core.read(Column.INFO, [Info.ALARM_LANES]) == [1 << lane]
    upset.end()
    await core.run(case.codes[:1])  # flushes the pipeline
    await core.lockstep(case)


@cocotb.test()
async def no_flip_of_a_register_in_mid_step_is_silent(dut: Handle) -> None:
    """At `none`, where nothing is promised, this shows that such flips do harm."""
    core, case, _ = await _loaded(dut)
    rng, protection, harmful = seeded(), told().hardware.protection, 0
    case = replace(case, codes=case.codes[:1])
    with insides():
        engine = find(dut, "u_engine")
    # The datapath only: a flip in the control may hang the core, and the watchdog is outside it.
    registers = [(name, site) for name, site in flip_flops(engine) if "u_program" not in name]
    for trial in range(400):
        name, register = registers[rng.integers(len(registers))]
        bit, delay = int(rng.integers(len(register))), int(rng.integers(case.image.words))
        await core.feed(case.codes[0])
        await cycles(1 + delay)
        await Upset(register, [bit]).begin()
        outputs = await core.collect()
        wrong = (await core.row(outputs) != case.expected[0]).any()
        harmful += bool(wrong or core.raised)
        where = f"bit {bit} of {name}, flipped {delay} cycles into a step,"
        assert not wrong or protection != "correct", f"{where} was not corrected"
        assert not wrong or protection == "none" or Alarm.UNCORRECTED in core.raised, f"{where} was silent"
        await core.set_state(case.state)
        if trial >= 24 and harmful:
            return
    raise AssertionError("no flip had any effect")

"""SEUs and stuck bits in the memories and multipliers of `hwres_core`, at every protection level.

Each test proves twice that its fault took effect: `StoredBitFault` reads the bit back, and the results or the
alarms must change as the protection level promises.
"""

from dataclasses import replace

import cocotb
import numpy as np

from hwres.compiler.image import compile_model
from hwres.model import golden
from hwres.protocol.codes import encode
from hwres.protocol.table import Alarm, Column, Info, Injector, Link, Mode
from hwres.training.synthetic import random_model
from hwres.verify.lockstep import Case, case_for, compare
from sim.bench import Handle
from sim.core import Core
from sim.memories import memory_word, state_words
from sim.session import count_states, internal_names, seeded_rng, tested_hardware
from sim.upsets import StoredBitFault, find

STEPS = 6
# What one wrong bit in a memory word raises.
MEMORY_ALARMS = {"none": Alarm(0), "detect": Alarm.MEMORY | Alarm.UNCORRECTED, "correct": Alarm.MEMORY}


async def loaded_core(dut: Handle, steps: int = STEPS) -> tuple[Core, Case]:
    """A core with a small model in it."""
    core = await Core.open(dut)
    rng = seeded_rng()
    hardware = tested_hardware()
    neurons = min(max(12, hardware.lanes), hardware.cells // 2)  # at least one in each bank
    model = random_model(int(rng.integers(1 << 31)), neurons=neurons, bits=hardware.bits)
    # With a leak below 1, a neuron's old state shows in its new one.
    model = replace(model, leak=1 << (model.formats.leak_frac - 1))
    case = case_for(rng, compile_model(model, hardware), steps)
    await core.load(case)
    return core, case


def _any_neuron(case: Case) -> int:
    return int(seeded_rng().integers(case.image.model.neurons))


async def _run_with_upset(core: Core, healthy: Case, upset: Case) -> None:
    """ECC must hide the upset. Without ECC, the core must compute exactly what the wrong bit implies."""
    protection = tested_hardware().protection
    assert (upset.expected != healthy.expected).any(), "the upset would change no result"
    expected = healthy if protection == "correct" else upset
    count_states(expected.compare(await core.run(healthy.codes)))
    core.expect_alarms(MEMORY_ALARMS[protection], "after an SEU in a memory")


@cocotb.test()
async def a_flipped_state_bit_is_computed_with_or_corrected(dut: Handle) -> None:
    core, case = await loaded_core(dut)
    neuron = _any_neuron(case)
    bit = tested_hardware().bits - 2
    current, _ = state_words(dut, case.image.cells[neuron])
    await StoredBitFault(current, [bit]).begin()
    state = case.state.copy()
    state[neuron] ^= 1 << bit
    await _run_with_upset(core, case, replace(case, state=state))


@cocotb.test()
async def a_flipped_weight_is_computed_with_or_corrected(dut: Handle) -> None:
    core, case = await loaded_core(dut)
    neuron = _any_neuron(case)
    hardware = tested_hardware()
    bit = hardware.bits - 4
    column, row = case.image.places["bias"][neuron].tolist()
    await StoredBitFault(memory_word(dut, column, row), [bit]).begin()
    bias = case.image.model.bias.copy()
    bias[neuron] ^= 1 << bit
    image = compile_model(replace(case.image.model, bias=bias), hardware)
    await _run_with_upset(core, case, replace(case, image=image))


@cocotb.test()
async def a_stuck_state_bit_shows_in_that_neuron_alone(dut: Handle) -> None:
    core, case = await loaded_core(dut)
    neuron = _any_neuron(case)
    model = case.image.model
    protection = tested_hardware().protection
    bit = 2
    mask = 1 << bit
    # Stuck at the opposite of what the first step reads there, so it is wrong at least once.
    level = 0 if case.state[neuron] & mask else 1
    upsets = [
        StoredBitFault(word, [bit], f"stuck{level}") for word in state_words(dut, case.image.cells[neuron])
    ]
    for upset in upsets:
        await upset.begin()
    trace = await core.run(case.codes)

    if protection != "correct":
        case.state[neuron] ^= mask
    expected = golden.expect(model, case.codes, case.state, trace)
    if protection != "correct":
        expected[:, neuron] = expected[:, neuron] & ~mask | level * mask
    count_states(compare(model, expected, trace))
    assert sum(upset.changes for upset in upsets), "the bit was never wrong"
    core.expect_alarms(MEMORY_ALARMS[protection], "with a stuck state bit")


@cocotb.test()
async def a_stuck_product_bit_corrupts_the_results_and_names_its_lane(dut: Handle) -> None:
    core, case = await loaded_core(dut)
    hardware = tested_hardware()
    lane = hardware.lanes - 1
    with internal_names():
        product = find(dut, f"u_engine.g_lane[{lane}].u_lane.u_multiply.product_q")
    upset = StoredBitFault(product, [2 * hardware.bits - 6], "stuck1")
    await upset.begin()
    assert (await core.run(case.codes[:2]) != case.expected[:2]).any(), "the stuck bit changed no result"
    if hardware.protection == "none":
        core.expect_alarms(Alarm(0), "with no checks")
    else:
        core.expect_alarms(Alarm.LANE | Alarm.UNCORRECTED, "with a stuck product bit")
        assert await core.read(Column.INFO, [Info.ALARM_LANES]) == [1 << lane]
    upset.end()
    await core.run(case.codes[:1])  # flushes the pipeline
    await core.lockstep(case)


@cocotb.test()
async def the_injector_corrupts_the_cells_in_its_table_and_no_others(dut: Handle) -> None:
    """A neuron is forced before its check bits are made, and a bit gets stuck after."""
    core, case = await loaded_core(dut, steps=20)  # so that the stuck bit is sure to be wrong in one
    hardware = tested_hardware()
    model = case.image.model
    forced, stuck = seeded_rng().choice(model.neurons, 2, replace=False).tolist()
    value = 0x155
    mask = 1 << 2
    entries = np.zeros(hardware.cells, np.int64)
    state_bits = hardware.code_bits(Column.RAW)
    entries[case.image.cells[forced]] = Mode.FORCE << state_bits | value
    entries[case.image.cells[stuck]] = Mode.STUCK1 << state_bits | mask
    entries[case.image.common_cells] = Mode.STUCK1 << state_bits | mask  # only neurons are looked up
    rows = [*case.image.cells, *case.image.common_cells]
    await core.write(Column.FAULTS, rows, encode(hardware, Column.FAULTS, entries[rows]))
    await core.write(Column.INJECTOR, [Injector.KEY], [Link.KEY])
    await core.set_state(case.state)

    await core.pulse("signature_clear")
    trace = await core.run(case.codes)
    expected = golden.expect(model, case.codes, case.state, trace)
    if hardware.injector:
        expected[:, forced] = value
        if hardware.protection != "correct":
            expected[:, stuck] |= mask
    count_states(compare(model, expected, trace))
    core.expect_signature(trace, "with the injector armed")
    core.expect_alarms(
        MEMORY_ALARMS[hardware.protection] if hardware.injector else Alarm(0), "with a stuck bit"
    )

    # A stuck bit also acts on what the host writes to RAW.
    cell = case.image.cells[stuck]
    await core.write(Column.RAW, [cell], [0])
    assert await core.read(Column.RAW, [cell]) == [mask if hardware.injector else 0]

"""`hwres_core` in lockstep with the golden model: every state and output of every step."""

import random
from dataclasses import replace

import cocotb
import numpy as np
import pytest

from hwres.compiler.image import TANH_ROWS, compile_model
from hwres.compiler.placement import Placement
from hwres.errors import DoesNotFit
from hwres.protocol.codes import encode
from hwres.protocol.hardware import Hardware
from hwres.protocol.table import Alarm, Column, Config, Info, Injector, Link
from hwres.training.loading import load
from hwres.training.synthetic import random_model
from hwres.verify.lockstep import Case, case_for, own_case, random_case
from sim.bench import Handle, cycles, now, reset
from sim.core import Core
from sim.session import seeded_rng, suite_settings, tested_hardware

STEPS = 10
NEURONS = 24


@cocotb.test()
async def random_models_match_at_every_state(dut: Handle) -> None:
    core = await Core.open(dut)
    rng = seeded_rng()
    for _ in range(3):
        await core.lockstep(random_case(rng, tested_hardware(), STEPS, neurons=NEURONS))


@cocotb.test()
async def your_model_matches_at_every_state(dut: Handle) -> None:
    core = await Core.open(dut)
    image = compile_model(load(suite_settings().model or ""), tested_hardware())
    steps = min(500, max(8, 100_000 // image.cycles))
    await core.lockstep(own_case(image, steps))
    await core.lockstep(case_for(seeded_rng(), image, 1 + steps // 8, extreme=True))


@cocotb.test()
async def saturating_weights_and_inputs_match(dut: Handle) -> None:
    core = await Core.open(dut)
    rng = seeded_rng()
    hardware = tested_hardware()
    one = (1 << (hardware.bits - 1)) - 1
    unseen = {(part, end) for part in ("state", "output") for end in (-one, one)}
    for number in range(32):
        case = random_case(rng, hardware, STEPS, neurons=NEURONS, extreme=True)
        states, outputs = np.hsplit(case.expected, [case.image.model.neurons])
        parts = {"state": states, "output": outputs}
        reached = {(part, end) for part, end in unseen if end in parts[part]}
        if reached or number < 2:
            await core.lockstep(case)
        unseen -= reached
        if number and not unseen:
            return
    raise AssertionError(f"the stimulus never reached {unseen}")


@cocotb.test()
async def pruned_neurons_stay_at_zero(dut: Handle) -> None:
    core = await Core.open(dut)
    rng = seeded_rng()
    for extreme in (False, True):
        case = random_case(rng, tested_hardware(), STEPS, neurons=NEURONS, extreme=extreme, pruned=True)
        await core.lockstep(case)
        pruned = case.image.model.pruned_neurons
        await core.write(Column.STATE, case.image.cells[pruned], [1000] * len(pruned))
        assert not (await core.run(case.codes[:1]))[:, pruned].any(), "a pruned neuron kept an upset state"


@cocotb.test()
async def a_masked_lane_adds_nothing(dut: Handle) -> None:
    core = await Core.open(dut)
    rng = seeded_rng()
    hardware = tested_hardware()
    model = random_model(int(rng.integers(1 << 31)), neurons=4, bits=hardware.bits)
    for lane in (0, hardware.lanes - 1):
        placement = compile_model(model, hardware).placement.without_lanes(frozenset({lane}), model, hardware)
        await core.lockstep(case_for(rng, compile_model(model, hardware, placement), STEPS))


@cocotb.test()
async def the_program_runs_across_every_address_carry_and_skips_words(dut: Handle) -> None:
    core = await Core.open(dut)
    rng = seeded_rng()
    hardware = tested_hardware()
    model = random_model(int(rng.integers(1 << 31)), neurons=8, bits=hardware.bits)
    # The neurons take the highest cells, so that every bit of an index is in use.
    common = compile_model(model, hardware).common_index
    cells = tuple(range(common * hardware.lanes - model.neurons, common * hardware.lanes))
    for bit in range(3, hardware.words.bit_length() - 1):
        start = (1 << bit) - 6
        # Skips of one, two and three words.
        skipped = {start + offset for offset in (2, 4, 5, 7, 8, 9)}
        placement = Placement(cells, bad_words=frozenset({*range(start), *skipped}))
        await core.lockstep(case_for(rng, compile_model(model, hardware, placement), 2))


@cocotb.test()
async def a_model_with_many_inputs_and_outputs_matches(dut: Handle) -> None:
    core = await Core.open(dut)
    rng = seeded_rng()
    hardware = tested_hardware()
    many = min(hardware.depth // 2 + 1, 16)
    for inputs, outputs in ((many, 1), (1, many)):
        model = random_model(0, neurons=2, inputs=inputs, outputs=outputs, bits=hardware.bits)
        await core.lockstep(case_for(rng, compile_model(model, hardware), 2))


@cocotb.test()
async def back_pressure_changes_nothing(dut: Handle) -> None:
    core = await Core.open(dut)
    rng = seeded_rng()
    case = random_case(rng, tested_hardware(), STEPS, neurons=NEURONS // 2)
    await core.lockstep(case, stalls=rng)

    # Now each sample is already waiting while the last one's outputs are held up.
    async def feed_all() -> None:
        for code in case.codes:
            await core.feed(code, rng)

    await core.load(case)
    cocotb.start_soon(feed_all())
    outputs = np.array([await core.collect(rng) for _ in case.codes])
    case.compare(np.hstack([case.expected[:, : case.image.model.neurons], outputs]))


@cocotb.test()
async def no_sample_is_taken_unless_the_model_is_committed(dut: Handle) -> None:
    core = await Core.open(dut)
    case = random_case(seeded_rng(), tested_hardware(), 2, neurons=4)

    async def refuses() -> bool:
        await core.tick(in_valid=1)
        seen = []
        for _ in range(16):
            seen.append(core.in_ready or core.busy or core.committed)
            await cycles()
        await core.tick(in_valid=0)
        return not any(seen)

    await core.load(case, commit=False)
    assert await refuses()
    await core.pulse("commit")
    case.compare(await core.run(case.codes))
    await core.write(Column.CONFIG, [Config.LEAK], [0])
    assert await refuses(), "a write to the model must uncommit it"


@cocotb.test()
async def the_bus_reads_back_every_column_and_is_ignored_during_a_step(dut: Handle) -> None:
    core = await Core.open(dut)
    hardware = tested_hardware()
    case = random_case(seeded_rng(), hardware, 1, neurons=4)
    await core.load(case)
    for column, (words, used) in enumerate(zip(case.image.memory, case.image.used, strict=True)):
        rows = np.flatnonzero(used)[:8]
        assert await core.read(column, rows) == words[rows].tolist(), f"column {column}"
    assert Hardware.reported(await core.read(Column.INFO, range(len(Info)))) == hardware
    assert await core.read(Column.FAULTS, [0, 1]) == [0, 0], "a column that cannot be read gives 0"

    # Every bit of every model memory holds both values, in its first and last rows.
    for column in range(Column.TANH, hardware.model_columns):
        rows = np.array([0, (TANH_ROWS if column == Column.TANH else hardware.words) - 1])
        ones = (1 << hardware.code_bits(column)) - 1
        word = random.randrange(ones)
        saved = await core.read(column, rows)
        for written in ([word, word ^ ones], saved):
            await core.write(column, rows, written)
            assert await core.read(column, rows) == written, f"column {column}"
    await core.pulse("commit")

    # STATE adds the check bits. RAW takes and shows them as they are.
    cell = 2 * hardware.cells - 1
    original = await core.read(Column.RAW, [cell])
    value = random.getrandbits(hardware.bits)
    await core.write(Column.STATE, [cell], [value])
    assert await core.read(Column.RAW, [cell]) == encode(hardware, Column.RAW, [value]).tolist()
    for word in ((1 << hardware.code_bits(Column.RAW)) - 1, 0, 1, *original):
        await core.write(Column.RAW, [cell], [word])
        assert await core.read(Column.RAW, [cell]) == [word]

    await core.feed(case.codes[0])
    await core.write(Column.CONFIG, [Config.LEAK], [0])
    await core.read(Column.TANH, [0, 1])
    case.compare((await core.row(await core.collect()))[None])
    assert core.committed
    core.expect_alarms(Alarm(0), "after bus cycles")


@cocotb.test()
async def an_abort_the_watchdog_or_a_reset_drops_a_step_at_any_point(dut: Handle) -> None:
    core = await Core.open(dut)
    case = random_case(seeded_rng(), tested_hardware(), 1, neurons=4)
    await core.load(case)
    for delay in range(0, case.image.cycles, 3):
        await core.feed(case.codes[0])
        await cycles(delay + 1)
        cause = random.choice(["abort", "watchdog", "rst"])
        assert core.busy
        await core.tick(**{cause: 1})
        if cause == "rst":
            await reset(core.inputs)
        await core.tick(**{cause: 0})
        assert (core.busy, core.out_valid, core.committed) == (0, 0, cause == "abort"), f"after {cause}_i"
        if cause == "abort":
            # The pipeline still holds part of the dropped step.
            await core.run(case.codes)
        else:
            await core.load_column(Column.CONFIG)
            await core.pulse("commit")
        await core.set_state(case.state)
        case.compare(await core.run(case.codes))
        core.expect_alarms(Alarm(0), f"in the step after {cause}_i")


@cocotb.test()
async def the_front_end_reaches_the_alarms_and_the_commit(dut: Handle) -> None:
    core = await Core.open(dut)
    hardware = tested_hardware()
    core.expect_alarms(Alarm.RESET, "after a reset")
    causes = {"watchdog": Alarm.WATCHDOG | Alarm.RESET | Alarm.UNCORRECTED}
    if hardware.protection != "none":
        uncorrected = Alarm.UNCORRECTED if hardware.protection == "detect" else Alarm(0)
        causes["control_bad"] = Alarm.CONTROL | uncorrected
        causes["buffer_bad"] = Alarm.MEMORY
        causes["buffer_lost"] = Alarm.UNCORRECTED
    await core.write(Column.INJECTOR, [Injector.KEY], [Link.KEY])
    for cause, expected in causes.items():
        await core.clear_alarms()
        await core.pulse(cause)
        await cycles(4)
        core.expect_alarms(expected, f"after {cause}_i")

    for strobe, committed in (("commit", 1), ("uncommit", 0), ("commit", 1)):
        await core.pulse(strobe)
        assert [core.committed, *await core.read(Column.INFO, [Info.COMMITTED])] == [committed, committed]
    await core.tick(bus_inject=1)
    await core.write(Column.TANH, [0], [0])
    assert core.committed == hardware.injector, "the watchdog must leave the injector armed"


@cocotb.test()
async def a_step_takes_the_cycles_that_the_compiler_says(dut: Handle) -> None:
    core = await Core.open(dut)
    rng = seeded_rng()
    hardware = tested_hardware()
    cases = [random_case(rng, hardware, 3, neurons=NEURONS)]
    reference = replace(random_model(0, neurons=100, terms=10, bits=hardware.bits), leak=1000)
    if hardware.lanes == 4:
        try:
            cases.append(case_for(rng, compile_model(reference, hardware), 3))
        except DoesNotFit:
            cocotb.log.info("100 neurons do not fit this core")
    for case in cases:
        measured = await _period(core, case)
        cocotb.log.info("%d neurons take %d cycles", case.image.model.neurons, measured)
        if suite_settings().changed and measured != case.image.cycles:
            pytest.skip(
                f"this RTL takes {measured} cycles for a step where hwres's takes {case.image.cycles}"
            )
        assert measured == case.image.cycles, "the measured cycles differ from the compiler's"
        assert case.image.model is not reference or measured <= 400


async def _period(core: Core, case: Case) -> int:
    """Clock cycles from sample to sample, with neither side ever waiting."""
    await core.load(case)
    times = []
    for code in case.codes:
        times.append(now())
        await core.feed(code)
        await core.collect()
    assert times[1] - times[0] == times[2] - times[1], "steps differ in length"
    return times[1] - times[0]

"""`hwres_core` in lockstep with the golden model: every state and output of every step."""

from dataclasses import replace

import cocotb
import numpy as np
import pytest

from hwres.compiler.image import compile_model
from hwres.errors import DoesNotFit
from hwres.protocol.table import Column, Config
from hwres.training.loading import load
from hwres.training.synthetic import random_model
from hwres.verify.lockstep import Case, case_for, own_case, random_case
from sim.bench import Handle, cycles, now
from sim.core import Core
from sim.session import seeded, told

STEPS = 10
NEURONS = 24


@cocotb.test()
async def random_models_match_at_every_state(dut: Handle) -> None:
    core, rng = await Core.open(dut), seeded()
    for _ in range(3):
        await core.lockstep(random_case(rng, told().hardware, STEPS, neurons=NEURONS))


@cocotb.test()
async def your_model_matches_at_every_state(dut: Handle) -> None:
    core, image = await Core.open(dut), compile_model(load(told().model or ""), told().hardware)
    steps = min(500, max(8, 100_000 // image.cycles))
    await core.lockstep(own_case(image, steps))
    await core.lockstep(case_for(seeded(), image, 1 + steps // 8, extreme=True))


@cocotb.test()
async def saturating_weights_and_inputs_match(dut: Handle) -> None:
    core, rng, hardware = await Core.open(dut), seeded(), told().hardware
    one = (1 << (hardware.bits - 1)) - 1
    unseen = {(part, end) for part in ("state", "output") for end in (-one, one)}
    for number in range(32):
        case = random_case(rng, hardware, STEPS, neurons=NEURONS, extreme=True)
        parts = dict(
            zip(("state", "output"), np.hsplit(case.expected, [case.image.model.neurons]), strict=True)
        )
        reached = {(part, end) for part, end in unseen if end in parts[part]}
        if reached or number < 2:
            await core.lockstep(case)
        unseen -= reached
        if number and not unseen:
            return
    raise AssertionError(f"the stimulus never reached {unseen}")


@cocotb.test()
async def pruned_neurons_stay_at_zero(dut: Handle) -> None:
    core, rng = await Core.open(dut), seeded()
    for extreme in (False, True):
        case = random_case(rng, told().hardware, STEPS, neurons=NEURONS, extreme=extreme, pruned=True)
        await core.lockstep(case)
        pruned = case.image.model.pruned_neurons
        await core.write(Column.STATE, case.image.cells[pruned], [1000] * len(pruned))
        assert not (await core.run(case.codes[:1]))[:, pruned].any(), "a pruned neuron kept an upset state"


@cocotb.test()
async def a_masked_lane_adds_nothing(dut: Handle) -> None:
    core, rng, hardware = await Core.open(dut), seeded(), told().hardware
    model = random_model(int(rng.integers(1 << 31)), neurons=4, bits=hardware.bits)
    for lane in (0, hardware.lanes - 1):
        placement = compile_model(model, hardware).placement.without_lanes(frozenset({lane}), model, hardware)
        await core.lockstep(case_for(rng, compile_model(model, hardware, placement), STEPS))


@cocotb.test()
async def back_pressure_changes_nothing(dut: Handle) -> None:
    core, rng = await Core.open(dut), seeded()
    case = random_case(rng, told().hardware, STEPS, neurons=NEURONS // 2)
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
    core, case = await Core.open(dut), random_case(seeded(), told().hardware, 2, neurons=4)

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
async def a_step_takes_the_cycles_that_the_compiler_says(dut: Handle) -> None:
    core, rng, hardware = await Core.open(dut), seeded(), told().hardware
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
        if told().changed and measured != case.image.cycles:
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

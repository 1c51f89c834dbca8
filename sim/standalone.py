"""Drives `hwres_standalone`, and judges every valid output by the golden model."""

from dataclasses import replace

import cocotb
import numpy as np
from cocotb.triggers import First, RisingEdge

from hwres.arrays import Codes
from hwres.compiler.supervision import Supervision, supervise
from hwres.model import golden
from hwres.verify.lockstep import random_case
from sim.bench import Handle, cycles, reset, settle
from sim.core import Core
from sim.session import internal_names, seeded_rng, tested_hardware
from sim.upsets import find

WASHOUT = 2


class Standalone(Core):
    """It plays the ROM of images, and follows the golden model from zero at each start."""

    supervision: Supervision
    rom: list[int]
    state: Codes | None = None
    steps = 0  # since the last start
    starts = 0

    async def switch_on(self, period: int | None = None) -> None:
        self.rng = seeded_rng()
        model = replace(random_case(self.rng, tested_hardware(), 1, neurons=6).image.model, washout=WASHOUT)
        self.supervision = supervise(model, tested_hardware(), preloaded=False, test_steps=2, period=period)
        self.image = self.supervision.image
        self.rom = np.concatenate([image.words for image in self.supervision.images]).tolist()
        self.inside("u_supervisor.u_script.mem").value = self.supervision.script.words.tolist()
        cocotb.start_soon(self._serve_rom())
        cocotb.start_soon(self._count_starts())
        await reset(self.inputs)
        await self.started()

    def inside(self, name: str) -> Handle:
        with internal_names():
            return find(self.handle, name)

    async def started(self) -> None:
        await self._wait("loaded", 0)

    async def step(self) -> bool:
        """Run a random sample, and say whether its whole prediction was valid. A valid word must be right."""
        model = self.image.model
        self.sample = self.rng.integers(-model.formats.one, model.formats.one, (1, model.inputs), np.int32)
        await self.feed(self.sample[0])
        self.steps += 1
        self.outputs, self.state = golden.outputs(model, self.sample, self.state)
        valid = True
        await self.apply(out_ready=1)
        for expected in self.outputs[0]:
            await self._wait("out_valid", 16 * self.image.cycles)
            assert not self.out_good or self.steps > WASHOUT, "an output is valid within the washout"
            assert not self.out_good or self.signed("out_data") == expected, "a wrong output is marked valid"
            valid &= bool(self.out_good)
            await cycles()
        return valid

    async def step_unless_dropped(self) -> bool:
        """As `step`, but give the sample up if the design says that it has lost it."""
        step = cocotb.start_soon(self.step())
        drop = cocotb.start_soon(self._dropped())
        await First(step.complete, drop.complete)
        drop.cancel()
        if step.done():
            return step.result()
        step.cancel()
        await self.tick(in_valid=0)
        return False

    async def settle(self) -> None:
        assert [await self.step() for _ in range(WASHOUT + 1)] == [False] * WASHOUT + [True]

    async def next_test(self) -> None:
        await cycles(self.supervision.period + self.supervision.test_cycles)

    async def borrow_bus(self) -> None:
        await self.tick(bus_request=1)
        await self._wait("bus_grant", 0)

    async def _wait(self, output: str, limit: int) -> None:
        """Anything may have to wait for a reload."""
        await super()._wait(output, limit + 4 * self.supervision.start_cycles)

    async def _dropped(self) -> None:
        while not self.dropped:
            await RisingEdge(self.handle["dropped_o"])
            await settle()

    async def _serve_rom(self) -> None:
        address = self.handle["image_address_o"]
        while True:
            await cycles()
            self.drive(
                image=self.rom[int(address.value) % len(self.rom)] if address.value.is_resolvable else 0
            )
            await address.value_change

    async def _count_starts(self) -> None:
        while True:
            await RisingEdge(self.handle["loaded_o"])
            self.state = None
            self.steps = 0
            self.starts += 1


async def running(dut: Handle, period: int | None = None) -> Standalone:
    design = await Standalone.open(dut)
    await design.switch_on(period)
    await design.settle()
    return design

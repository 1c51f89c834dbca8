"""Drives `hwres_core` through its streams and its bus, as a design that embeds it would."""

from collections.abc import Iterable

import numpy as np
from cocotb.triggers import First, RisingEdge, Timer

from hwres.arrays import Codes
from hwres.compiler.image import Image
from hwres.protocol.codes import signed
from hwres.protocol.signature import signatures
from hwres.protocol.table import Alarm, Column
from hwres.verify.lockstep import Case, Rng
from sim.bench import PERIOD_NS, cycles, now, reset
from sim.ports import Ports
from sim.session import count_states


class Core(Ports):
    """It uses the ports alone, so it fits any core that keeps them."""

    image: Image

    async def write(self, column: int, rows: Iterable[int], words: Iterable[int]) -> None:
        for row, word in zip(rows, words, strict=True):
            await self.tick(bus_write=0, bus_column=column, bus_row=row, bus_data=word)
            await self.tick(bus_write=1)
        await self.tick(bus_write=0)

    async def read(self, column: int, rows: Iterable[int]) -> list[int]:
        words = []
        self.drive(bus_read=1, bus_column=column)
        for row in rows:
            self.drive(bus_row=row)
            await cycles(2)
            words.append(self.bus_data)
        await self.tick(bus_read=0)
        return words

    async def load(self, case: Case, *, commit: bool = True) -> None:
        """Write the words that the model uses and its first state. All else stays as at power-up."""
        self.image = case.image
        for column in range(len(case.image.memory)):
            await self.load_column(column)
        await self.set_state(case.state)
        if commit:
            await self.pulse("commit")

    async def load_column(self, column: int) -> None:
        used = self.image.used[column]
        await self.write(column, np.flatnonzero(used), self.image.memory[column, used])

    async def restart(self, state: Codes) -> None:
        """Reset, and write again all that a reset or a failed step may have changed."""
        await reset(self.inputs)
        await self.load_column(Column.CONFIG)
        await self.set_state(state)
        await self.pulse("commit")

    async def clear_alarms(self) -> None:
        await self.write(Column.INFO, [0], [0])

    async def set_state(self, state: Codes) -> None:
        """Write the neurons, the constant and the fed-back outputs, and clear the alarms."""
        image = self.image
        model = image.model
        hardware = image.hardware
        await self.write(Column.STATE, image.cells, state[: model.neurons])
        common = np.repeat([model.formats.one, *[0] * model.inputs, *state[model.neurons :]], hardware.lanes)
        for buffer in (0, hardware.cells):
            await self.write(Column.STATE, buffer + np.array(image.common_cells), common)
        await self.clear_alarms()

    async def feed(self, code: Codes, stalls: Rng | None = None) -> None:
        """Offer one sample. With `stalls`, there are gaps with random bits on the data lines."""
        for number, word in enumerate(code):
            while stalls and stalls.random() < 0.5:
                await self.tick(in_valid=0, in_data=int(stalls.integers(1 << 18)))
            await self.apply(in_valid=1, in_data=word)
            await self._wait("in_ready", 64 * self.image.cycles)
            assert self.in_last == (number == len(code) - 1), f"in_last_o is wrong at input {number}"
            await cycles()
        self.drive(in_valid=0)

    async def collect(self, stalls: Rng | None = None) -> list[int]:
        """Take one prediction. With `stalls`, each word is kept waiting, and must hold meanwhile."""
        words: list[int] = []
        while len(words) < self.image.model.outputs:
            await self.apply(out_ready=stalls is None)
            await self._wait("out_valid", 16 * self.image.cycles)
            words.append(self.signed("out_data"))
            self.expect("while an output waits", busy=1, in_ready=0)
            while stalls and stalls.random() < 0.75:
                await cycles()
                assert (self.out_valid, self.signed("out_data")) == (1, words[-1]), "a waiting output changed"
            assert self.out_last == (len(words) == self.image.model.outputs), "out_last_o is wrong"
            await self.tick(out_ready=1)
        self.drive(out_ready=0)
        return words

    async def run(self, codes: Codes, stalls: Rng | None = None) -> Codes:
        """The trace of these steps, with every state read back from memory after each."""
        rows = []
        for code in codes:
            await self.feed(code, stalls)
            rows.append(await self.row(await self.collect(stalls)))
        return np.array(rows)

    async def row(self, outputs: list[int]) -> Codes:
        """The row of a trace for the step that has just given these outputs."""
        states = await self.read(Column.STATE, self.image.cells)
        return signed(np.array([*states, *outputs]), self.image.model.bits)

    async def lockstep(self, case: Case, stalls: Rng | None = None) -> Codes:
        await self.load(case)
        await self.pulse("signature_clear")
        trace = await self.run(case.codes, stalls)
        count_states(case.compare(trace))
        self.expect_signature(trace, "after the last step")
        assert not self.raised, f"a healthy core raised {self.raised.name}"
        return trace

    @property
    def raised(self) -> Alarm:
        return Alarm(self.alarms)

    def expect_signature(self, trace: Codes, when: str) -> None:
        """signature_o must cover these steps, which are all since signature_clear_i."""
        model = self.image.model
        self.expect(when, signature=int(signatures(trace, model.alive, model.bits)[-1]))

    def expect_alarms(self, expected: Alarm, cause: str) -> None:
        assert self.raised == expected, f"{cause}: expected {expected!r}, actual {self.raised!r}"

    async def _wait(self, output: str, limit: int) -> None:
        """As `until`, but Python sleeps through the step."""
        deadline = now() + limit
        while not getattr(self, output):
            assert now() < deadline, f"{output}_o stayed low for {limit} cycles: the core has hung"
            await First(RisingEdge(self.handle[f"{output}_o"]), Timer(limit * PERIOD_NS, "ns"))
            await cycles()

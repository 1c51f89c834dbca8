"""Runs the rest of a fault's window in the golden model, from damaged memories and settings."""

from dataclasses import dataclass, field

import numpy as np

from hwres.arrays import Codes, Wide
from hwres.campaign.kernels import BATCH, TANH_PATCHES, Copies, is_regular, run_copies
from hwres.campaign.simulation import Simulation
from hwres.campaign.verdicts import Observations, Seen
from hwres.compiler.program import decode
from hwres.device.transports.interpreter import execute
from hwres.protocol.codes import signed
from hwres.protocol.table import Column, Link


@dataclass(frozen=True, eq=False)
class Damaged:
    """A device as `step` begins. Its outputs count up to step `horizon`, and it runs up to `stop`."""

    number: int  # its row of the observations
    step: int
    horizon: int
    stop: int
    state: Wide  # (2, cells), the current buffer first
    words: dict[tuple[int, int], int] = field(default_factory=dict)  # data, by column and row, that differ
    entry: tuple[int, int, int] | None = None  # an armed injector's cell, table entry and noise


class Continuation:
    """Collects damaged devices and runs them in batches. Call `flush` before reading the observations."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._workload = simulation, simulation.workload
        hardware, image = self._workload.hardware, self._workload.image
        self._memory = np.zeros((hardware.model_columns, hardware.words), np.int64)
        for column, words in enumerate(image.memory):
            self._memory[column, : len(words)] = words & ((1 << hardware.data_bits(column)) - 1)
        # A freshly compiled program fills the words from 0 on, so a word's address is its place in it.
        self._program = decode(self._memory, hardware.cell_bits, hardware.bits)
        self._waiting: list[Damaged] = []

        # Loading the kernels, or compiling them, is no part of a campaign's time.
        nothing = Damaged(0, 0, 0, 0, np.zeros((2, hardware.cells), np.int64))
        self._waiting.append(nothing)
        self.flush(Observations(1, image.model.outputs))
        self._interpret(nothing, Observations(1, image.model.outputs))

    def add(self, damaged: Damaged, into: Observations) -> bool:
        """False if the golden model cannot follow this damage."""
        columns = [column for column, _ in damaged.words]
        if Column.CONFIG in columns or Column.PROGRAM in columns or columns.count(Column.TANH) > TANH_PATCHES:
            return self._interpret(damaged, into)
        self._waiting.append(damaged)
        if len(self._waiting) == BATCH:
            self.flush(into)
        return True

    def flush(self, into: Observations) -> None:
        batch, self._waiting = self._waiting, []
        if not batch:
            return
        workload = self._workload
        state = np.zeros((2, workload.hardware.cells, BATCH), np.int32)
        state[..., : len(batch)] = signed(np.stack([each.state for each in batch], -1), workload.model.bits)
        errors, final = np.zeros((BATCH, workload.model.outputs), np.int32), np.zeros_like(state)
        run_copies(
            self._program, self._copies(batch), state, workload.codes, workload.expected, errors, final
        )
        for copy, damaged in enumerate(batch):
            self._conclude(damaged, errors[copy], final[..., copy], into)

    def _copies(self, batch: list[Damaged]) -> Copies:
        lanes, bits = self._workload.hardware.lanes, self._workload.model.bits
        timing, injector = np.zeros((3, BATCH), np.int64), np.full((3, BATCH), -1, np.int64)
        segments, entries = (
            np.full((TANH_PATCHES, BATCH), -1, np.int32),
            np.zeros((TANH_PATCHES, BATCH), np.int64),
        )
        terms = [(1 << 62, 0, 0, 0, 0)]
        for copy, each in enumerate(batch):
            timing[:, copy] = each.step, each.stop - each.step, each.horizon - each.step
            injector[:, copy] = each.entry or -1
            patched = 0
            for (column, row), data in each.words.items():
                if column == Column.TANH:
                    segments[patched, copy], entries[patched, copy] = row, data
                    patched += 1
                else:
                    lane, top = column - Column.TERMS, 1 << (bits - 1)
                    terms.append(
                        (row, copy, lane, (data >> bits) * lanes + lane, (data & top - 1) - (data & top))
                    )
        first, steps, judged = timing
        cell, entry, noise = injector
        return Copies(first, steps, judged, np.array(sorted(terms)), segments, entries, cell, entry, noise)

    def _interpret(self, damaged: Damaged, into: Observations) -> bool:
        """One device at a time, for damage that changes which words run or what they do."""
        workload, hardware, memory = self._workload, self._workload.hardware, self._memory.copy()
        for place, data in damaged.words.items():
            memory[place] = data
        program = decode(memory, hardware.cell_bits, hardware.bits)
        if not is_regular(program, hardware.cells, hardware.step_cycles(0, 0, 0)):
            return False
        table, injector = np.zeros(hardware.cells, np.int64), np.zeros(3, np.int64)
        if damaged.entry:
            cell, table[cell], noise = damaged.entry
            injector[:2] = Link.KEY, noise
        state = damaged.state & ((1 << hardware.bits) - 1)
        codes = workload.codes[damaged.step : damaged.stop].astype(np.int64)
        outputs = np.zeros((len(codes), workload.model.outputs), np.int32)
        execute(memory, state, injector, table, codes, outputs, np.empty(len(codes), np.int64), hardware.bits)
        errors = np.abs(signed(outputs, hardware.bits) - workload.expected[damaged.step : damaged.stop])
        judged = errors[: max(0, damaged.horizon - damaged.step)]
        self._conclude(damaged, judged.max(axis=0, initial=0), signed(state, hardware.bits), into)
        return True

    def _conclude(self, damaged: Damaged, errors: Codes, state: Codes, into: Observations) -> None:
        into.add_errors(damaged.number, errors)
        healthy = signed(self._simulation.state_after(damaged.stop), self._workload.model.bits)
        into.seen[damaged.number, Seen.LATENT] |= bool(
            damaged.words or damaged.entry or (state != healthy).any()
        )

"""Simulates hundreds of configuration upsets at once, each in a lane of the bit-parallel simulator."""

from collections.abc import Iterator, Sequence

import numpy as np

from hwres.arrays import Octets, Rows
from hwres.errors import CheckFailed
from hwres.jit import kernel
from hwres.netlist import kernels
from hwres.netlist.circuit import Circuit, LogicGate
from hwres.netlist.ice40.upsets import UpsetAnalysis
from hwres.netlist.kernels import LaneState, RowMap
from hwres.netlist.program import GateProgram, Hook
from hwres.netlist.simulator import FaultSimulator
from hwres.netlist.vectors import LANES, WORDS, load, row_of, spread, store, zeroed_rows


class UpsetSimulator:
    """`circuit` is that of `analysis`, in the state in which the upsets find it."""

    def __init__(self, analysis: UpsetAnalysis, circuit: Circuit) -> None:
        self._analysis = analysis
        self._outputs = len(circuit.output_nets)
        self._simulator = FaultSimulator(circuit, np.zeros((0, len(circuit.input_nets)), np.uint8))
        self._first_mask = self._simulator.first_free_row
        self._state = self._new_state(self._first_mask + LANES)

    def traces(
        self, upsets: Sequence[tuple[LogicGate, ...]], inputs: Octets, sound_trace: Octets
    ) -> Iterator[tuple[int, Octets]]:
        """Each upset's place in the list, and what `Chip.run` would give. `sound_trace` checks lane 0."""
        recorded = zeroed_rows(self._outputs * len(inputs))
        for batch in self._analysis.batches(upsets, LANES - 1):
            hooks = [
                Hook(gate.output, self._first_mask + lane, gate.table, gate.inputs)
                for lane, place in enumerate(batch, 1)
                for gate in upsets[place]
            ]
            program = self._simulator.assembler.assemble(hooks, self._first_mask + LANES)
            if program.rows > len(self._state.values):
                self._state = self._new_state(program.rows + LANES)
            self._simulator.restore(self._state, 0)
            _record(self._state, self._simulator.rows, program, inputs, recorded)
            # For each output, a byte for each eight lanes, and then the cycles.
            octets = (
                recorded.view(np.uint8)
                .reshape(self._outputs, len(inputs), WORDS * 8)
                .transpose(0, 2, 1)
                .copy()
            )
            if not np.array_equal(_trace(octets, 0)[: len(sound_trace)], sound_trace):
                raise CheckFailed("the simulator's fault-free lane went wrong")
            for lane, place in enumerate(batch, 1):
                yield place, _trace(octets, lane)

    def _new_state(self, rows: int) -> LaneState:
        state = self._simulator.new_state(rows)
        state.values[self._first_mask : self._first_mask + LANES] = row_of(np.eye(LANES, dtype=bool)).reshape(
            LANES, -1
        )
        return state


def _trace(octets: Octets, lane: int) -> Octets:
    trace = np.zeros(octets.shape[-1], np.uint8)
    for output, levels in enumerate(octets[:, lane // 8]):
        trace |= (levels >> lane % 8 & 1) << output
    return trace


@kernel
def _record(state: LaneState, rows: RowMap, program: GateProgram, inputs: Octets, recorded: Rows) -> None:
    """Run a cycle for each of `inputs`. `recorded` gets a row for each cycle, output after output."""
    for cycle in range(len(inputs)):
        store(state.values, kernels.FIRST_INPUT, spread(inputs[cycle]))
        kernels.settle(state, rows, program, cycle)
        for output in range(len(recorded) // len(inputs)):
            store(
                recorded,
                output * len(inputs) + cycle,
                load(state.values, program.pins[rows.flip_flops + output]),
            )
        kernels.tick(state, rows, program, cycle)

"""Runs a closed circuit, which holds its own bench, to the end under millions of faults.

Each run takes a lane of the netlist simulator. Two exact shortcuts spare most of the work:

- A run whose faults are all in memory words begins only when one of those words is next used.
- Runs that reach the same state in the same cycle have the same future, so only the first goes on.
"""

from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hwres.arrays import Codes, Flags, Octets, Rows, Wide
from hwres.errors import CheckFailed
from hwres.jit import helper, kernel
from hwres.netlist import kernels, native
from hwres.netlist.circuit import Circuit
from hwres.netlist.gating import gated
from hwres.netlist.kernels import NEVER, NO_WORD, LaneState, RowMap
from hwres.netlist.monitor import Monitor
from hwres.netlist.program import GateProgram, Hook
from hwres.netlist.simulator import FaultSimulator
from hwres.netlist.vectors import LANES, WORDS, lanes_of, lowest_bit, row_of

_EPOCH = 32  # cycles between two looks at the lanes
_LONGEST_WAIT = 32  # epochs between two comparisons of an old run's state
_NATIVE_CYCLES = 200_000  # after which machine code repays its compilation
_STATES_REMEMBERED = 1 << 22
_SOUND = 0  # the number of the fault-free run, which also marks a free lane
_NO_TOGGLES = np.zeros((0, 4), np.int64)
_NO_STUCK_BITS = np.zeros((0, 5), np.int64)


class StrikeKind(IntEnum):
    STUCK0 = 0
    STUCK1 = 1
    FLIP = 2
    PULSE = 3  # inverts a net for one cycle


class Strikes(NamedTuple):
    """An entry for each bit or net that a fault acts on, in the order of their runs."""

    run: Wide
    cycle: Wide
    row: Wide  # of the simulator
    kind: Wide


class Endings(NamedTuple):
    """A row for each run."""

    outputs: Codes  # the circuit's outputs in the last cycle, as 32-bit words
    first_raised: Codes  # for each watched net, the first cycle in which it was high, or NEVER
    memory_differs: Flags  # from the fault-free run's, at the end

    def chosen(self, runs: Wide | slice) -> "Endings":
        return Endings(self.outputs[runs], self.first_raised[runs], self.memory_differs[runs])


def as_words(bits: Octets) -> Codes:
    """Rows of a trace as 32-bit words."""
    return np.ascontiguousarray(np.packbits(bits, axis=-1, bitorder="little")).view(np.int32)


class ClosedLoopSimulator:
    """No `watched` net may be high without a fault. Once `stopped` is high, the outputs must not change."""

    def __init__(self, circuit: Circuit, stimulus: Octets, watched: Sequence[int], stopped: int) -> None:
        logic = [net for nets in circuit.wires.values() for net in nets.values()]
        circuit = gated(circuit)
        monitor = Monitor(circuit)
        for net in watched:
            monitor.flag(net)
        monitor.done = stopped
        self.cycles = len(stimulus)
        self.epochs = -(-self.cycles // _EPOCH)
        self._stimulus = np.column_stack([stimulus, np.ones(self.cycles, np.uint8)])
        self.layout = layout = FaultSimulator(circuit, self._stimulus[:0], monitor)
        # A net of the logic is inverted in the lanes that are high in a row of its own.
        self._hooks = [Hook(net, row) for row, net in enumerate(logic, layout.first_free_row)]
        self._first_temporary = layout.first_free_row + len(logic)
        self.row_of_net = layout.flip_flop_rows | {hook.net: hook.mask for hook in self._hooks}
        self._simulated_cycles = 0
        self._trace = np.zeros((_EPOCH, len(circuit.output_nets)), np.uint8)
        self.sound, self._uses = self._run_fault_free()
        self.known = _KnownStates(self.sound)

    def run(self, strikes: Strikes, runs: int) -> Endings:
        """The endings do not depend on which runs are made together, or on those made before."""
        return _Runs(self, strikes, runs).finished()

    def new_state(self) -> LaneState:
        state = self.layout.new_state(self._first_temporary)
        self.layout.restore(state, 0)
        state.values[kernels.WATCHED] = row_of(np.ones(LANES, bool))
        return state

    def advance(self, state: LaneState, epoch: int, toggles: Wide, stuck: Wide) -> tuple[LaneState, Wide]:
        """Run one epoch. Returns the state, and the rows that hold the outputs of its last cycle."""
        if (toggles[:, 1] >= self.layout.first_free_row).any():
            program = self._hooked
        else:
            program = self._native if self._simulated_cycles > _NATIVE_CYCLES else self._plain
        state = self.layout.with_rows(state, program.rows)
        rows, first = self.layout.rows, epoch * _EPOCH
        stimulus = self._stimulus[first : first + _EPOCH]
        kernels.advance(state, rows, program, first, stimulus, self._trace, toggles, stuck, state.accessed)
        self._simulated_cycles += _EPOCH
        return state, program.pins[rows.flip_flops :][: self._trace.shape[1]].astype(np.int64)

    def next_use(self, words: Wide, cycles: Wide) -> Wide:
        """From each cycle on, a cycle up to which the fault-free run leaves that word alone."""
        first = words * self.epochs
        epochs = np.minimum(
            self._uses[self._uses.searchsorted(first + cycles // _EPOCH)] - first, self.epochs
        )
        return np.asarray(np.maximum(cycles, epochs * _EPOCH))

    @cached_property
    def _plain(self) -> GateProgram:
        return self.layout.assembler.assemble([], self._first_temporary)

    @cached_property
    def _hooked(self) -> GateProgram:
        return self.layout.assembler.assemble(self._hooks, self._first_temporary)

    @cached_property
    def _native(self) -> GateProgram:
        return native.compiled(self.layout.assembler, self._first_temporary)

    def _run_fault_free(self) -> tuple[Endings, Wide]:
        """Its ending, and `word * epochs + epoch` for each use of a word, in order."""
        state = self.new_state()
        uses = [np.array([len(state.accessed) + 1]) * self.epochs]
        for epoch in range(self.epochs):
            state, output_rows = self.advance(state, epoch, _NO_TOGGLES, _NO_STUCK_BITS)
            uses.append(np.flatnonzero(state.accessed >= epoch * _EPOCH) * self.epochs + epoch)
            if state.values[kernels.DONE].any():
                break
        if (state.first_raised != NEVER).any():
            raise CheckFailed("with no fault, the design raises an alarm or differs from the golden model")
        first_raised = state.first_raised[:1].astype(np.int32)
        sound = Endings(_outputs(state, output_rows)[:1], first_raised, np.zeros(1, bool))
        return sound, np.sort(np.concatenate(uses))


class _KnownStates:
    """States that runs have been in, each with a run that went on from it. A newer one may displace it."""

    def __init__(self, sound: Endings) -> None:
        self.endings = sound  # of the finished runs that a state refers to
        self._fingerprints = np.zeros(_STATES_REMEMBERED, np.int64)
        self._runs = np.zeros(_STATES_REMEMBERED, np.int32)

    def leaders(self, fingerprints: Wide, runs: Wide) -> Wide:
        """For each run, the one that was first in its state."""
        slots = fingerprints % _STATES_REMEMBERED
        new = self._fingerprints[slots] != fingerprints
        self._fingerprints[slots[new]] = fingerprints[new]
        self._runs[slots[new]] = runs[new]
        return np.where(self._fingerprints[slots] == fingerprints, self._runs[slots], runs)

    def keep(self, endings: Endings) -> None:
        """Take from the endings of all runs those that are still needed, and number them afresh."""
        needed = np.zeros(len(endings.outputs), bool)
        needed[self._runs] = needed[_SOUND] = True
        self._runs = (np.cumsum(needed, dtype=np.int32) - 1)[self._runs]
        self.endings = endings.chosen(np.flatnonzero(needed))


class _Runs:
    """Runs on their way through the lanes. Their numbers follow those of the known endings."""

    def __init__(self, simulator: ClosedLoopSimulator, strikes: Strikes, count: int) -> None:
        self._simulator = simulator
        layout = simulator.layout
        known = simulator.known.endings
        self._first = len(known.outputs)
        unstruck = simulator.sound.chosen(np.zeros(count, np.int64))
        self._endings = Endings._make(map(np.concatenate, zip(known, unstruck, strict=True)))
        total = self._first + count
        self._leaders = np.arange(total)
        run, cycle, row, kind = strikes
        run = run + self._first

        places = row - layout.rows.first_q
        in_memory = (places >= layout.rows.flip_flops) & (kind != StrikeKind.PULSE)
        word = np.full(len(run), NO_WORD)
        word[in_memory] = layout.words_of(places[in_memory])
        matters_from = cycle.copy()
        matters_from[in_memory] = simulator.next_use(word[in_memory], cycle[in_memory])
        self._starts = np.full(total, simulator.epochs * _EPOCH)
        np.minimum.at(self._starts, run, matters_from)
        self._endings.memory_differs[run] = True
        waits = cycle < self._starts[run]
        cycle = np.maximum(cycle, self._starts[run])

        # Many upsets of one bit wait for the same use of its word, and one of them can stand for all.
        alike = waits & (np.bincount(run)[run] == 1) & (cycle < simulator.epochs * _EPOCH)
        strike_numbers = (cycle[alike] * layout.first_free_row + row[alike]) * len(StrikeKind) + kind[alike]
        self._leaders[run[alike]] = simulator.known.leaders(_keys(strike_numbers), run[alike])
        simulated = self._leaders[run] == run
        self._starts[run[~simulated]] = simulator.epochs * _EPOCH
        simulated &= cycle < simulator.epochs * _EPOCH
        run, cycle, row, kind, word = (each[simulated] for each in (run, cycle, row, kind, word))

        # The kernel's tables, with a run in place of each lane.
        is_stuck = kind < StrikeKind.FLIP
        table = np.column_stack([cycle, row, run, word, kind])
        self._stuck = table[is_stuck]
        pulse_ends = table[kind == StrikeKind.PULSE, :4] + [1, 0, 0, 0]
        toggles = np.concatenate([table[~is_stuck, :4], pulse_ends])
        self._toggles = toggles[np.argsort(toggles[:, 0], kind="stable")]
        self._last_struck = np.zeros(total, np.int64)  # an epoch
        np.maximum.at(self._last_struck, toggles[:, 2], toggles[:, 0] // _EPOCH)
        self._last_struck[run[is_stuck]] = simulator.epochs
        self._lanes = np.zeros(total, np.int64)
        self._occupants = np.full(LANES, _SOUND)

    def finished(self) -> Endings:
        waiting = np.argsort(self._starts, kind="stable")
        waiting = waiting[self._starts[waiting] < self._simulator.epochs * _EPOCH]
        while len(waiting):
            waiting = self._one_pass(waiting)
        endings, leaders = self._endings, self._leaders
        while True:
            # A follower had raised the same flags as its leader, and raises the others when that one does.
            own = endings.first_raised
            own[:] = np.where(own == NEVER, own[leaders], own)
            if np.array_equal(leaders[leaders], leaders):
                break
            leaders = leaders[leaders]
        endings = endings.chosen(leaders)._replace(first_raised=endings.first_raised)
        self._simulator.known.keep(endings)
        return endings.chosen(slice(self._first, None))

    def _one_pass(self, waiting: Wide) -> Wide:
        """Go through time once, and return the runs that found no lane."""
        simulator = self._simulator
        bounds = np.arange(simulator.epochs + 1) * _EPOCH
        arrivals = self._starts[waiting].searchsorted(bounds).tolist()
        toggled = self._toggles[:, 0].searchsorted(bounds).tolist()
        left_over = [waiting[:0]]
        state = simulator.new_state()
        stuck = _NO_STUCK_BITS
        occupants_changed = False
        for epoch in range(simulator.epochs):
            if len(arriving := waiting[arrivals[epoch] : arrivals[epoch + 1]]):
                free = 1 + np.flatnonzero(self._occupants[1:] == _SOUND)[: len(arriving)]
                self._occupants[free] = arriving[: len(free)]
                self._lanes[arriving[: len(free)]] = free
                left_over.append(arriving[len(free) :])
                occupants_changed |= bool(len(free))
            if occupants_changed:
                stuck = self._in_lanes(self._stuck)
            toggles = self._in_lanes(self._toggles[toggled[epoch] : toggled[epoch + 1]])
            state, output_rows = simulator.advance(state, epoch, toggles, stuck)
            occupants_changed = self._retire(state, epoch, output_rows)
            if arrivals[epoch] == len(waiting) and not self._occupants.any():
                break
        return np.concatenate(left_over)

    def _in_lanes(self, table: Wide) -> Wide:
        """The rows of the runs that have a lane, with that lane."""
        table = table[self._lanes[table[:, 2]] > 0]
        table[:, 2] = self._lanes[table[:, 2]]
        return table

    def _retire(self, state: LaneState, epoch: int, output_rows: Wide) -> bool:
        """Free the lanes of the runs that have ended or found a leader. Returns whether there were any."""
        simulator, runs, values = self._simulator, self._occupants, state.values
        rows = simulator.layout.rows
        in_use = runs != _SOUND
        is_last = epoch + 1 == simulator.epochs
        ended = in_use if is_last else in_use & lanes_of(values[kernels.DONE])
        # The older a run is, the less often its state is looked up.
        wait = (epoch + 1) & -(epoch + 1)
        age = epoch - self._last_struck[runs]
        due = ended | (in_use & (age >= 0) & ((age < 4 * wait) | (wait >= _LONGEST_WAIT)))
        if not due.any():
            return False
        in_registers, in_memories = _fingerprints(state, rows, row_of(due))
        differences = (in_registers ^ in_memories).view(np.int64)
        going = np.flatnonzero(due & ~ended)
        self._leaders[runs[going]] = _SOUND
        going = going[differences[going] != 0]
        self._leaders[runs[going]] = simulator.known.leaders(differences[going] + epoch, runs[going])
        over = ended | (self._leaders[runs] != runs)
        if not over.any():
            return False

        if ended.any():
            outputs = _outputs(state, output_rows)
            if values[kernels.DONE, 0] & 1 and not np.array_equal(outputs[:1], simulator.sound.outputs):
                raise CheckFailed("the simulator's fault-free lane went wrong")
            self._endings.outputs[runs[ended]] = outputs[ended]
            self._endings.memory_differs[runs[ended]] = in_memories[ended] != 0
        self._endings.first_raised[runs[over]] = state.first_raised[over]
        self._lanes[runs[over]] = 0
        runs[over] = _SOUND
        lanes = simulator.layout.free_lanes(state, over)
        # A run can stop in the middle of a pulse.
        if ended.any():
            values[simulator.layout.first_free_row :] &= ~lanes
        return True


def _outputs(state: LaneState, output_rows: Wide) -> Codes:
    return as_words(lanes_of(state.values[output_rows]).reshape(-1, LANES).T.view(np.uint8))


@kernel
def _fingerprints(state: LaneState, rows: RowMap, lanes: Rows) -> Rows:
    """For those lanes, a hash of where the flags and flip-flops differ from lane 0's, and one for memory."""
    found = np.zeros((2, LANES), np.uint64)
    _fold(state.values, rows.first_raised, rows.first_q + rows.flip_flops, lanes, found, 0)
    for memory in range(len(rows.memories)):
        first_row, words, width, _, first_word = rows.memories[memory]
        for word in range(words):
            if state.touched[first_word + word]:
                row = first_row + word * width
                state.touched[first_word + word] = _fold(state.values, row, row + width, lanes, found, 1)
    return found


@helper
def _fold(values: Rows, start: int, stop: int, lanes: Rows, found: Rows, which: int) -> bool:
    """Zobrist hashing. Returns whether any lane at all differs."""
    any_differs = np.uint64(0)
    for row in range(start, stop):
        sound = np.uint64(0) - (values[row, 0] & np.uint64(1))
        in_row = np.uint64(0)
        for part in range(WORDS):
            in_row |= values[row, part] ^ sound
        any_differs |= in_row
        if not in_row:
            continue
        key = _key(row)
        for part in range(WORDS):
            differs = np.int64((values[row, part] ^ sound) & lanes[part])
            while differs:
                found[which, 64 * part + lowest_bit(differs)] ^= key
                differs &= differs - 1
    return bool(any_differs)


@helper
def _key(number: int) -> np.uint64:
    """SplitMix64."""
    key = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ key >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ key >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return key ^ key >> np.uint64(31)


@kernel
def _keys(numbers: Wide) -> Wide:
    """Of their complements, which are no row's number."""
    return np.array([np.int64(_key(~number)) for number in numbers], np.int64)

"""The bit-parallel fault simulator: 511 faults and the fault-free circuit in one pass over the gates.

Time runs in epochs. Between two epochs, faults whose verdict is known are dropped, and their lanes go to
the faults that begin next. When no lane is in use, the simulation jumps to a checkpoint before the next
fault. Faults that found no free lane wait for another pass over the stimulus.
"""

import heapq
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from hwres.arrays import Flags, Rows, Wide
from hwres.errors import CheckFailed
from hwres.netlist import kernels
from hwres.netlist.circuit import HIGH, LOW, Circuit, columns
from hwres.netlist.effects import Injection, Invert, Override, RamFlip
from hwres.netlist.kernels import NEVER, NO_WORD, Bits, LaneState, RowMap
from hwres.netlist.monitor import Monitor
from hwres.netlist.program import Assembler, GateProgram, Hook
from hwres.netlist.vectors import LANES, lanes_of, row_of, zeroed_rows

# An epoch is long enough that scheduling it costs little beside running it.
_EPOCH_OPERATIONS = 1_500_000
_SHORTEST_EPOCH = 64
_CHECKPOINT_BITS = 1 << 29  # in all the checkpoints together
_ALL_LANES = ~np.uint64(0)
_FREE = -1


@dataclass(frozen=True)
class Findings:
    """A row for each fault. What comes after the monitor's `done` may or may not be recorded."""

    first_raised: Wide  # for each flag of the monitor, the first cycle in which it was high, or NEVER
    remains: Flags  # at the fault's stop it was still there, or the state still differed


class CircuitLayout:
    """A row for each net that no instruction computes, and for each bit of a memory.

    The stored bits, flip-flops first, have the rows from `rows.first_q` on. A place counts from there.
    """

    def __init__(self, circuit: Circuit, monitor: Monitor | None = None) -> None:
        self.circuit = circuit
        monitor = monitor or Monitor(circuit)
        read_data = [net for memory in circuit.memories for port in memory.reads for net in port.data]
        nets = [*circuit.input_nets, *read_data, *monitor.raised, *(each.q for each in circuit.flip_flops)]
        sources = {LOW: LOW, HIGH: HIGH} | {net: row for row, net in enumerate(nets, kernels.FIRST_INPUT)}
        self.flip_flop_rows = {each.q: sources[each.q] for each in circuit.flip_flops}
        sizes = [memory.words * memory.width for memory in circuit.memories]
        *first_rows, self.first_free_row = accumulate(sizes, initial=kernels.FIRST_INPUT + len(nets))
        *first_words, _ = accumulate((memory.words for memory in circuit.memories), initial=0)
        memories = [
            (row, memory.words, memory.width, memory.first_address, word)
            for memory, row, word in zip(circuit.memories, first_rows, first_words, strict=True)
        ]
        pins = [*(each.d for each in circuit.flip_flops), *circuit.output_nets, *monitor.flags, monitor.done]
        writes = []
        for number, memory in enumerate(circuit.memories):
            for port in memory.writes:
                writes.append((number, len(pins), len(pins) + len(port.address)))
                pins += [*port.address, *port.data, *port.enables]
        first_q = kernels.FIRST_INPUT + len(nets) - len(circuit.flip_flops)
        self.rows = RowMap(
            first_q=first_q,
            flip_flops=len(circuit.flip_flops),
            first_raised=first_q - len(monitor.flags),
            flags=len(monitor.flags),
            memories=_table(memories, 5),
            writes=_table(writes, 3),
        )
        self.assembler = Assembler(circuit, monitor, sources, tuple(pins))

    def new_state(self, rows: int) -> LaneState:
        values = zeroed_rows(rows)
        values[HIGH] = _ALL_LANES
        words = int(self.rows.memories[:, 1].sum())
        raised = np.full((LANES, self.rows.flags), NEVER)
        return LaneState(values, np.zeros(words, np.uint8), np.full(words, NEVER), raised)

    def with_rows(self, state: LaneState, rows: int) -> LaneState:
        """The same state, with at least so many rows."""
        if rows <= len(state.values):
            return state
        values = zeroed_rows(rows + LANES)
        values[: len(state.values)] = state.values
        return state._replace(values=values)

    def load_all(self, state: LaneState, stored: Bits) -> None:
        """Give every lane these stored bits."""
        state.values[self.rows.first_q :][: len(stored)] = (stored * _ALL_LANES)[:, None]

    def free_lanes(self, state: LaneState, freed: Flags) -> Rows:
        """Give these lanes the fault-free state, with no flag raised. Returns them as a row."""
        state.first_raised[freed] = NEVER
        lanes = state.values[kernels.SCRATCH] = row_of(freed)
        kernels.heal(state, self.rows)
        state.values[kernels.DONE] &= ~lanes
        state.values[self.rows.first_raised : self.rows.first_q] &= ~lanes
        return lanes

    def input_rows(self, name: str) -> Wide:
        span = columns(self.circuit.inputs)[name]
        return kernels.FIRST_INPUT + np.arange(span.start, span.stop)

    def output_rows(self, program: GateProgram, name: str) -> Wide:
        return program.pins[self.rows.flip_flops :][columns(self.circuit.outputs)[name]].astype(np.int64)

    def words_of(self, places: Wide) -> Wide:
        """The memory words, numbered through all the memories, of those places that are in one."""
        rows = self.rows.first_q + places[places >= self.rows.flip_flops]
        memories = self.rows.memories[self.rows.memories[:, 0].searchsorted(rows, "right") - 1]
        first_row, _, width, _, first_word = memories.T
        return np.asarray(first_word + (rows - first_row) // width)

    def row_and_word(self, place: int) -> tuple[int, int]:
        words = self.words_of(np.array([place]))
        return self.rows.first_q + place, int(words[0]) if len(words) else NO_WORD


class FaultSimulator(CircuitLayout):
    """A circuit and its fault-free run. `stimulus` has a row for each cycle, with the inputs' bits."""

    def __init__(
        self, circuit: Circuit, stimulus: Bits, monitor: Monitor | None = None, epoch: int | None = None
    ) -> None:
        self.stimulus = np.ascontiguousarray(stimulus, np.uint8)
        self.cycles = len(stimulus)
        super().__init__(circuit, monitor)
        self.epoch = epoch or max(_SHORTEST_EPOCH, _EPOCH_OPERATIONS // (self.assembler.operations + 100))

        memories = b"".join(memory.initial for memory in circuit.memories)
        initial = np.frombuffer(bytes(each.initial for each in circuit.flip_flops) + memories, np.uint8)
        self._stored = slice(self.rows.first_q, self.rows.first_q + len(initial))
        self._interval = self.epoch * (1 + self.cycles // self.epoch * len(initial) // _CHECKPOINT_BITS)
        self._checkpoints = {0: np.packbits(initial)}
        self.trace = np.zeros((self.cycles, len(circuit.output_nets)), np.uint8)  # the fault-free outputs
        self.last_access = self._run_fault_free()

    def run(self, injections: Sequence[Injection]) -> Findings:
        """Try each fault on its own. The findings do not depend on which faults are tried together."""
        return _Batch(self, injections).run()

    def checkpoint_before(self, cycle: int) -> int:
        return cycle - cycle % self._interval

    def restore(self, state: LaneState, cycle: int) -> None:
        count = self._stored.stop - self._stored.start
        self.load_all(state, np.unpackbits(self._checkpoints[cycle], count=count))

    def check_lane_0(self, state: LaneState, trace: Bits, cycle: int) -> None:
        """`trace` ends just before `cycle`."""
        same = np.array_equal(trace, self.trace[cycle - len(trace) : cycle])
        if same and cycle in self._checkpoints:
            same = np.array_equal(self._lane_0(state), self._checkpoints[cycle])
        if not same:
            raise CheckFailed(f"the simulator's fault-free lane went wrong before cycle {cycle}")

    def _lane_0(self, state: LaneState) -> Bits:
        return np.packbits(state.values[self._stored, 0].astype(np.uint8) & 1)

    def _run_fault_free(self) -> Wide:
        """Fill the trace and the checkpoints, and return the last cycle in which each word is used."""
        program = self.assembler.assemble([], self.first_free_row)
        state = self.new_state(program.rows)
        self.restore(state, 0)
        nothing = _table([], 4), _table([], 5), state.accessed
        for cycle in range(0, self.cycles, self._interval):
            span = slice(cycle, min(cycle + self._interval, self.cycles))
            kernels.advance(state, self.rows, program, cycle, self.stimulus[span], self.trace[span], *nothing)
            self._checkpoints[span.stop] = self._lane_0(state)
        return state.accessed


class _Batch:
    """Faults on their way through the lanes."""

    def __init__(self, simulator: FaultSimulator, injections: Sequence[Injection]) -> None:
        self._simulator = simulator
        self._injections = injections
        self._starts = [each.start for each in injections]
        self._stops = np.array([each.stop for each in injections], np.int64)
        self._permanent = np.array([each.is_permanent for each in injections], bool)
        self._last_effects = np.zeros(len(injections), np.int64)
        self._findings = Findings(
            np.full((len(injections), simulator.rows.flags), NEVER), np.zeros(len(injections), bool)
        )
        self._occupants = np.full(LANES, _FREE)  # the fault in each lane
        self._toggles: list[
            tuple[int, int, int, int, int]
        ] = []  # a heap: the kernel's columns, and the fault
        self._hooks: dict[int, list[Hook]] = {}  # by lane
        self._stuck: dict[int, list[tuple[int, ...]]] = {}  # by lane
        self._program: GateProgram | None = None
        # Each lane has mask rows of its own, one for each net that its fault acts on in one way.
        self._masks = max((len(self._hooked(each)) for each in injections), default=0)
        self._first_temporary = simulator.first_free_row + LANES * self._masks
        self._state = simulator.new_state(self._first_temporary)

    def run(self) -> Findings:
        waiting = deque(np.argsort(self._starts, kind="stable").tolist())
        while waiting:
            waiting = self._one_pass(waiting)
        return self._findings

    def _one_pass(self, waiting: deque[int]) -> deque[int]:
        """Go through time once, and return the faults that found no lane."""
        simulator = self._simulator
        left_over = deque[int]()
        cycle = NEVER
        while True:
            free = (1 + np.flatnonzero(self._occupants[1:] == _FREE)).tolist()
            if len(free) == LANES - 1:
                if not waiting:
                    return left_over
                self._toggles.clear()
                if (checkpoint := simulator.checkpoint_before(self._starts[waiting[0]])) > cycle:
                    cycle = checkpoint
                    simulator.restore(self._state, cycle)
            end = min(cycle + simulator.epoch, simulator.cycles)
            while waiting and self._starts[waiting[0]] < end:
                if free:
                    self._admit(waiting.popleft(), free.pop())
                else:
                    left_over.append(waiting.popleft())
            self._advance(cycle, end)
            self._retire(end)
            cycle = end

    def _hooked(self, injection: Injection) -> dict[tuple[object, ...], int]:
        """A number for each hook that a fault needs. A flip-flop is flipped in its own row, with no hook."""
        rows = self._simulator.flip_flop_rows
        overridden = {each.net for each in injection.effects if isinstance(each, Override)}
        hooks: dict[tuple[object, ...], int] = {}
        for effect in injection.effects:
            if isinstance(effect, Invert | Override) and (effect.net in overridden or effect.net not in rows):
                hooks.setdefault(effect[1:], len(hooks))
        return hooks

    def _admit(self, fault: int, lane: int) -> None:
        simulator, injection = self._simulator, self._injections[fault]
        self._occupants[lane] = fault
        self._last_effects[fault] = max(effect.cycle for effect in injection.effects)
        toggles = [(self._starts[fault], kernels.WATCHED, NO_WORD)]
        hooked = self._hooked(injection) if self._masks else {}
        hooks = {}
        for effect in injection.effects:
            if not isinstance(effect, Invert | Override):
                first_row, _, width, _, first_word = simulator.rows.memories[effect.memory].tolist()
                row = first_row + effect.word * width + effect.bit
                if isinstance(effect, RamFlip):
                    toggles.append((effect.cycle, row, first_word + effect.word))
                else:
                    stuck = effect.cycle, row, lane, first_word + effect.word, effect.value
                    self._stuck.setdefault(lane, []).append(stuck)
            elif effect[1:] in hooked:
                mask = simulator.first_free_row + lane * self._masks + hooked[effect[1:]]
                toggles.append((effect.cycle, mask, NO_WORD))
                if isinstance(effect, Invert):
                    toggles.append((effect.cycle + 1, mask, NO_WORD))
                    hooks[mask] = Hook(effect.net, mask)
                else:
                    hooks[mask] = Hook(effect.net, mask, effect.table, effect.inputs)
            else:
                toggles.append((effect.cycle, simulator.flip_flop_rows[effect.net], NO_WORD))
        for cycle, row, word in toggles:
            if cycle < injection.stop:
                heapq.heappush(self._toggles, (cycle, row, lane, word, fault))
        heapq.heappush(self._toggles, (injection.stop, kernels.WATCHED, lane, NO_WORD, fault))
        if hooks:
            self._hooks[lane] = list(hooks.values())
            self._program = None

    def _advance(self, cycle: int, end: int) -> None:
        simulator = self._simulator
        if self._program is None:
            hooks = [hook for hooks in self._hooks.values() for hook in hooks]
            self._program = simulator.assembler.assemble(hooks, self._first_temporary)
            self._state = simulator.with_rows(self._state, self._program.rows)
        occupants = self._occupants.tolist()
        toggles = []
        while self._toggles and self._toggles[0][0] < end:
            toggle = heapq.heappop(self._toggles)
            *_, lane, _, fault = toggle
            if occupants[lane] == fault:
                toggles.append(toggle[:-1])
        stuck = [each for bits in self._stuck.values() for each in bits]
        trace = np.empty_like(simulator.trace[cycle:end])
        kernels.advance(
            self._state,
            simulator.rows,
            self._program,
            cycle,
            simulator.stimulus[cycle:end],
            trace,
            _table(toggles, 4),
            _table(stuck, 5),
            simulator.last_access,
        )
        simulator.check_lane_0(self._state, trace, end)

    def _retire(self, cycle: int) -> None:
        """Drop the faults of which nothing more can be learnt, and make their lanes fault-free again."""
        simulator, state, faults = self._simulator, self._state, self._occupants
        kernels.compare(state, simulator.rows, simulator.last_access, cycle)
        values = state.values
        stops, permanent = self._stops[faults], self._permanent[faults]
        settled = ~permanent & (self._last_effects[faults] < cycle) & ~lanes_of(values[kernels.MAY_CHANGE])
        over = (faults != _FREE) & (settled | (stops <= cycle) | lanes_of(values[kernels.DONE]))
        if not over.any():
            return
        differs = np.where(
            stops < cycle, lanes_of(values[kernels.DIFFERED_AT_STOP]), lanes_of(values[kernels.DIFFERS])
        )
        self._findings.remains[faults[over]] = (differs | permanent)[over]
        self._findings.first_raised[faults[over]] = state.first_raised[over]

        faults[over] = _FREE
        lanes = simulator.free_lanes(state, over)
        values[[kernels.WATCHED, kernels.DIFFERED_AT_STOP]] &= ~lanes
        values[simulator.first_free_row : self._first_temporary] &= ~lanes
        # Their hooks do nothing now, and stay in the program until it is next assembled.
        for lane in np.flatnonzero(over).tolist():
            self._hooks.pop(lane, None)
            self._stuck.pop(lane, None)


def _table(rows: Sequence[Sequence[int]], width: int) -> Wide:
    return np.array(rows, np.int64).reshape(-1, width)

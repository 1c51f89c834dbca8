"""The netlist engine: 512 faults at once, each in a lane with its own host and its own place in the workload.

A lane starts from the fault-free state at the beginning of its fault's request. Time runs in slots of about
one step. A lane that begins a step waits for the next slot, so that all lanes run the program together and
read the same words of its memories.
"""

from collections import deque
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hwres.arrays import Octets, Wide
from hwres.campaign.engines import Engine
from hwres.campaign.gate_level import host
from hwres.campaign.gate_level.netlist import SWITCH, GatePlan, TopNetlist
from hwres.campaign.interface import DIVISOR
from hwres.campaign.verdicts import Observation, Observations
from hwres.device.probe import NEVER
from hwres.errors import CheckFailed
from hwres.faults.spec import Fault
from hwres.netlist import kernels, native
from hwres.netlist.effects import Override
from hwres.netlist.gating import RUNNING, gated
from hwres.netlist.kernels import NO_WORD
from hwres.netlist.program import GateProgram, Hook
from hwres.netlist.simulator import CircuitLayout
from hwres.netlist.vectors import LANES, row_of, zeroed_rows

# A cycle of all the lanes takes about as long as this many of Verilator's.
VERILATOR_CYCLES = 40
# Machine code repays its compilation after about this many cycles of all the lanes.
_NATIVE_CYCLES = 300_000
_SILENT_SLOTS = 8
_FREE = -1


class NetlistEngine(Engine):
    """Assumes nothing about the design. A fault ends early only if every stored bit is fault-free again."""

    def __init__(self, netlist: TopNetlist) -> None:
        super().__init__(netlist.simulation)
        self.netlist = netlist
        self.layout = CircuitLayout(gated(netlist.circuit))
        self.cycles = 0  # of all the lanes together, over all faults
        self.compiles_after = _NATIVE_CYCLES
        self.slot = _best_slot(np.diff(self.simulation.begins, append=self.simulation.requests[-1]))
        workload = self.workload
        self.job = host.HostJob(
            requests=np.frombuffer(b"".join(workload.requests), np.uint8),
            request_starts=np.cumsum([0, *map(len, workload.requests), 0]),
            expected=np.ascontiguousarray(self.simulation.expected),
            block=workload.block,
            bits=workload.model.bits,
            patience_cycles=int(workload.patience),
            babble_bytes=int(workload.babble),
        )

    def observe(self, faults: Sequence[Fault], into: Observations) -> None:
        self.observe_most(faults, into, may_leave=False)

    def observe_most(self, faults: Sequence[Fault], into: Observations, may_leave: bool = True) -> list[int]:
        """Leave out the last few faults if Verilator would be quicker with them, and return their numbers."""
        return _LaneBatch(self, [self.netlist.plan(fault) for fault in faults], into).run(may_leave)

    def program(self, hooks: Sequence[Hook], cycles_to_come: int) -> GateProgram:
        """The row of each lane's switch is `first_free_row` plus the lane."""
        if not hooks and self.cycles + cycles_to_come >= self.compiles_after:
            return self._native
        return self.layout.assembler.assemble(hooks, self.layout.first_free_row + LANES)

    @cached_property
    def _native(self) -> GateProgram:
        return native.compiled(self.layout.assembler, self.layout.first_free_row + LANES)


def _best_slot(steps: Wide) -> int:
    """The slot that wastes least, for steps that take these numbers of cycles."""
    lengths, counts = np.unique(steps, return_counts=True)
    return int(min(lengths, key=lambda slot: (-(-lengths // slot) * slot) @ counts))


class _LaneBatch:
    """Faults on their way through the lanes. A trial with no fault goes first, as a check."""

    def __init__(self, engine: NetlistEngine, plans: list[GatePlan], into: Observations) -> None:
        self._engine = engine
        self._simulation = engine.simulation
        self._layout = layout = engine.layout
        self._into = into
        self._control = len(plans)
        self._plans = [
            *plans,
            *(GatePlan(plan.trial._replace(forces=[], lasting=False)) for plan in plans[:1]),
        ]
        self._ends = self._simulation.requests[[plan.trial.last_request + 1 for plan in self._plans]]
        self._lengths = self._ends - np.array([plan.trial.cycle for plan in self._plans], np.int64)
        self._occupants = np.full(LANES, _FREE)
        self._hooks: dict[int, Hook] = {}  # by lane
        most_forces = max((len(plan.trial.forces) for plan in plans), default=0)
        self._lanes = host.LaneHosts(
            hosts=np.zeros(LANES, host.HOST),
            forces=np.zeros((LANES, most_forces), host.FORCE),
            frames=np.zeros((LANES, engine.job.babble_bytes + 1), np.uint8),
            seen=np.zeros((LANES, len(Observation)), np.int64),
            errors=np.zeros((LANES, into.errors.shape[1]), np.int32),
            flags=zeroed_rows(host.FLAG_ROWS),
            held=np.zeros(LANES * most_forces, host.HELD),
            held_count=np.zeros(1, np.int64),
        )
        self._state = layout.new_state(layout.first_free_row + LANES)
        # Words that no lane has written, and that all the loaded states share, stay as they are loaded here.
        self._common = engine.netlist.state_before(0)
        self._loaded = {0}
        layout.load_all(self._state, self._common)
        for bit, row in enumerate(layout.input_rows("divisor_i")):
            self._state.values[row] = self._state.values[DIVISOR >> bit & 1]
        self._assemble()

    def run(self, may_leave: bool) -> list[int]:
        engine = self._engine
        # Faults in stored bits go first, since lanes with no hook can run machine code.
        waiting = deque(sorted(range(self._control), key=lambda number: bool(self._plans[number].edit)))
        waiting.extendleft(range(self._control, len(self._plans)))
        while True:
            for lane in np.flatnonzero(self._occupants == _FREE)[: len(waiting)].tolist():
                self._admit(waiting.popleft(), lane)
            in_use = self._occupants != _FREE
            if not in_use.any() or (may_leave and not waiting and self._verilator_is_quicker()):
                return [number for number in self._occupants[in_use].tolist() if number != self._control]
            if self._is_stale:
                self._assemble()
            self._state.values[self._pins.running] = row_of(in_use)
            engine.cycles += host.advance(
                self._state,
                self._layout.rows,
                self._program,
                engine.job,
                self._pins,
                self._lanes,
                engine.slot,
            )
            for lane in np.flatnonzero(self._lanes.hosts["parked"]).tolist():
                self._inspect(lane)

    def _verilator_is_quicker(self) -> bool:
        if self._hooks:
            return False
        lanes = np.flatnonzero(self._occupants != _FREE)
        numbers = self._occupants[lanes]
        hosts = self._lanes.hosts[lanes]
        # A lane that has long been silent will probably stay so until its host gives up.
        is_silent = hosts["silence"] > _SILENT_SLOTS * self._engine.slot
        patience = self._engine.job.patience_cycles
        cycles_left = np.where(is_silent, patience - hosts["silence"], self._ends[numbers] - hosts["cycle"])
        serial_cycles = np.where(is_silent, patience, self._lengths[numbers])
        return bool(serial_cycles.sum() < VERILATOR_CYCLES * cycles_left.max())

    def _assemble(self) -> None:
        layout = self._layout
        unhooked = [plan.edit is None for plan in self._plans]
        self._is_stale = False
        self._program = self._engine.program(
            list(self._hooks.values()), self._lengths[unhooked].sum() // LANES
        )
        self._state = layout.with_rows(self._state, self._program.rows)

        def output(name: str) -> Wide:
            return layout.output_rows(self._program, name)

        self._pins = host.HostPins(
            running=layout.input_rows(RUNNING)[0],
            rx=layout.input_rows("rx_i")[0],
            tx=output("tx_o")[0],
            idle=output("idle_o")[0],
            busy=output("busy_o")[0],
            alarms=output("alarms_o"),
        )

    def _fault_free(self, request: int) -> Octets:
        state = self._engine.netlist.state_before(request)
        if request not in self._loaded:
            self._loaded.add(request)
            self._state.touched[self._layout.words_of(np.flatnonzero(state != self._common))] = True
        return state

    def _admit(self, number: int, lane: int) -> None:
        trial, edit = self._plans[number]
        simulation, layout, lanes = self._simulation, self._layout, self._lanes
        self._occupants[lane] = number
        request = simulation.request_at(trial.cycle)
        kernels.load_lane(self._state, layout.rows, lane, self._fault_free(request))
        switch = layout.first_free_row + lane
        if edit:
            self._hooks[lane] = Hook(edit.net, switch, edit.table if isinstance(edit, Override) else None)
            self._is_stale = True

        last_change = trial.cycle
        for place, force in enumerate(sorted(trial.forces, key=lambda force: force.begin)):
            row, word = switch, NO_WORD
            if force.site != SWITCH:
                row, word = layout.row_and_word(self._engine.netlist.place_of(force))
            begin = max(force.begin, trial.cycle)
            end = max(force.end, begin + 1)
            lanes.forces[lane, place] = (row, word, force.kind, begin, end, force.seed | 1)
            last_change = max(last_change, end - 1)
        quiet_from = NEVER if trial.lasting else simulation.request_at(last_change) + 1

        lanes.seen[lane] = lanes.errors[lane] = lanes.hosts[lane] = 0
        lane_host = lanes.hosts[lane]
        lane_host["cycle"] = simulation.requests[request]
        lane_host["request"] = request
        lane_host["next"] = lane_host["begun"] = request * simulation.workload.block
        lane_host["forces"] = len(trial.forces)
        lane_host["onset"] = trial.cycle
        lane_host["horizon"] = trial.horizon
        lane_host["parks_at"] = min(quiet_from, trial.last_request + 1)
        host.begin(self._state, self._engine.job, self._pins, lanes, lane)

    def _inspect(self, lane: int) -> None:
        """Retire a parked lane, or let it go on for as many requests again as it has run."""
        number = int(self._occupants[lane])
        trial = self._plans[number].trial
        lane_host, seen = self._lanes.hosts[lane], self._lanes.seen[lane]
        request = int(lane_host["request"])
        lane_host["parked"] = 0
        if seen[Observation.HANG] or trial.lasting:
            seen[Observation.LATENT] = True
        else:
            is_over = request > trial.last_request
            state = self._fault_free(request)
            differing = kernels.differences(self._state, self._layout.rows, lane, state, not is_over)
            if number == self._control:
                seen[Observation.LATENT] = len(differing)
            elif is_over:
                seen[Observation.LATENT] = self._engine.netlist.is_latent(differing)
            elif len(differing) or lane_host["force_due"] != NEVER:
                first_request = self._simulation.request_at(trial.cycle)
                lane_host["parks_at"] = min(2 * request - first_request, trial.last_request + 1)
                return

        self._occupants[lane] = _FREE
        host.release(self._lanes, lane)
        # Its hook does nothing once its switch is off, and stays until the program is next assembled.
        self._hooks.pop(lane, None)
        self._state.values[self._layout.first_free_row + lane] = 0
        if number != self._control:
            self._into.seen[number] = seen
            self._into.errors[number] = self._lanes.errors[lane]
        elif seen.any() or self._lanes.errors[lane].any():
            raise CheckFailed("with no fault at all, the netlist and the RTL differ; use --engine rtl")

"""Plain Verilator on a netlist that is edited for a few faults: the reference for faults in the logic."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Protocol

import numpy as np
from numpy.typing import NDArray

from hwres.arrays import Codes, Wide
from hwres.campaign.engines import Engine
from hwres.campaign.gate_level.netlist import CLOCK, GatePlan, TopNetlist
from hwres.campaign.interface import INTERFACE, Method, TrialConfig, WorkloadShape
from hwres.campaign.roles import Role
from hwres.campaign.verdicts import Observation, Observations
from hwres.device.probe import ProbeApi, TimedForce
from hwres.faults.spec import Fault
from hwres.netlist import verilog
from hwres.netlist.effects import Invert, Override
from hwres.netlist.reference import Waves
from hwres.toolchain.cache import cached_build
from hwres.toolchain.elaboration import TopPort
from hwres.toolchain.library import CppInterface
from hwres.toolchain.sources import source_dir
from hwres.toolchain.verilate import shared_library
from hwres.toolchain.wrapper import WRAPPER, wrapper

_FLAGS = ("-Wno-lint", "-Wno-style", "-CFLAGS", "-DHWRES_WRAPPED")
# Thousands of gates take long to optimise, which only so many cycles repay.
_CYCLES_TO_OPTIMISE = 2_000_000


class EditedApi(ProbeApi, Protocol):
    """The class in sim/campaign/edited.cpp."""

    def add_request(self, request: bytes) -> None: ...

    def prepare(self, shape: WorkloadShape, expected: Codes, state_sites: Sequence[int]) -> None: ...

    def trace(self, path: bytes, first_cycle: int, stop_cycle: int) -> None: ...

    def trial(
        self,
        config: TrialConfig,
        first_request: int,
        first_cycle: int,
        forces: Sequence[TimedForce],
        state: NDArray[np.uint8],
        observation: Annotated[Wide, Observation],
        errors: Codes,
    ) -> None:
        """Run one fault from `state`, which has a byte for each bit of the state's sites, and update it."""


_INTERFACE = CppInterface[EditedApi](EditedApi, [*INTERFACE.enums, Role], INTERFACE.constants)


class EditedNetlistEngine(Engine):
    """For faults in the logic. Each call compiles the netlist anew. `waves` gets a fault's waveform."""

    def __init__(self, netlist: TopNetlist, waves: Waves | None = None) -> None:
        super().__init__(netlist.simulation)
        self._netlist = netlist
        self._waves = waves

    def observe(self, faults: Sequence[Fault], into: Observations) -> None:
        plans = [self._netlist.plan(fault) for fault in faults]
        edits = list(dict.fromkeys(plan.edit for plan in plans if plan.edit))
        ends = self.simulation.requests[[plan.trial.last_request + 1 for plan in plans]]
        cycles = sum(ends) - sum(plan.trial.cycle for plan in plans)
        design = _INTERFACE.open(self._compiled(edits, "-O1" if cycles > _CYCLES_TO_OPTIMISE else "-O0"))
        numbers = {name: number for number, name in enumerate(design.site_names().decode().splitlines())}
        for request in self.workload.requests:
            design.add_request(request)
        state_sites = [numbers[name] for name in verilog.state_names(self._netlist.circuit)]
        design.prepare(self.simulation.shape, np.ascontiguousarray(self.simulation.expected), state_sites)
        if waves := self._waves:
            design.trace(bytes(waves.path), waves.cycles.start, waves.cycles.stop)
        for number, plan in enumerate(plans):
            assert plan.edit
            switch = numbers[verilog.switch_name(edits.index(plan.edit))]
            self._run(design, plan, switch, into.seen[number], into.errors[number])
        design.close()

    def _run(self, design: EditedApi, plan: GatePlan, switch: int, seen: Wide, errors: Codes) -> None:
        trial = plan.trial
        request = self.simulation.request_at(trial.cycle)
        config = TrialConfig(
            Method.THROUGH, trial.cycle, trial.horizon, trial.last_request, trial.lasting, False
        )
        forces = [force._replace(site=switch) for force in trial.forces]
        state = self._netlist.state_before(request)
        design.trial(config, request, int(self.simulation.requests[request]), forces, state, seen, errors)
        differing = np.flatnonzero(state != self._netlist.state_before(trial.last_request + 1))
        seen[Observation.LATENT] = (
            seen[Observation.HANG] or trial.lasting or self._netlist.is_latent(differing)
        )

    def _compiled(self, edits: Sequence[Invert | Override], optimisation: str) -> Path:
        circuit = self._netlist.circuit
        ports = [TopPort(CLOCK, "input", 1)]
        for direction, named in (("input", circuit.inputs), ("output", circuit.outputs)):
            ports += [TopPort(name, direction, len(nets)) for name, nets in named.items()]
        written = [*map(verilog.flip_flop_name, range(len(circuit.flip_flops)))]
        written += [f"{verilog.memory_name(number)}[0]" for number in range(len(circuit.memories))]
        written += map(verilog.switch_name, range(len(edits)))
        text = verilog.write(circuit, CLOCK, edits, access="rd") + wrapper(verilog.MODULE, {}, ports, written)

        def write(folder: Path) -> None:
            (folder / "netlist.sv").write_text(text, encoding="utf-8")

        sources = [
            cached_build("verilog", [text], write) / "netlist.sv",
            source_dir("sim") / "campaign" / "edited.cpp",
        ]
        tracing = [f"--trace-{self._waves.path.suffix[1:]}"] if self._waves else []
        return shared_library(
            WRAPPER,
            sources,
            parameters={},
            flags=[*_FLAGS, "-CFLAGS", optimisation, *tracing],
            interface=_INTERFACE.header(),
        )

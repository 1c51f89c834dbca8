"""A campaign's `hwres_top` as Yosys elaborates it, tied to the sites and the fault-free run of its RTL."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hwres.arrays import Flags, Octets, Wide
from hwres.campaign.gate_level.host import ALARMS
from hwres.campaign.roles import TOP, role_of
from hwres.campaign.simulation import Simulation, TrialPlan
from hwres.device.bits import BitFault
from hwres.device.probe import TimedForce
from hwres.errors import BadInput
from hwres.faults.kinds import STUCK_VALUES
from hwres.faults.spec import Fault
from hwres.netlist.circuit import Circuit
from hwres.netlist.effects import Invert, Override
from hwres.netlist.sources import gather
from hwres.netlist.yosys import elaborate

CLOCK = "clk_i"
SWITCH = -1  # in place of a force's site: the bit that switches on a fault in a net
_STATES_KEPT = 1024


class GatePlan(NamedTuple):
    """How one fault is simulated, and for a fault in the logic what it does to its net."""

    trial: TrialPlan
    edit: Invert | Override | None = None


class TopNetlist:
    """Raises BadInput if the netlist simulator cannot stand in for Verilator on this design.

    A state has a byte for each stored bit: the circuit's flip-flops, and then its memories word by word.
    """

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        workload = simulation.workload
        rtl = workload.rtl
        parameters = [f"{name}={value:d}" for name, value in workload.parameters.items()]
        self.circuit = elaborate(
            gather(rtl.folder, rtl.sources, TOP, [rtl.folder], (), parameters), CLOCK
        ).circuit
        _check_outputs_are_registered(self.circuit)
        if len(self.circuit.outputs["alarms_o"]) != ALARMS:
            raise BadInput(f"alarms_o does not have {ALARMS} bits")

        sites = simulation.sites.all
        self._places = _places_in_state(self.circuit, simulation)
        places = np.concatenate([each.ravel() for each in self._places])
        self._order = np.argsort(places)
        lasting = [role_of(site).lasts for site in sites]
        self._lasts: Flags = np.repeat(lasting, [each.size for each in self._places])[self._order]
        self._packed_state = lru_cache(_STATES_KEPT)(self._read_state)

    def plan(self, fault: Fault) -> GatePlan:
        if not self.is_in_logic(fault):
            return GatePlan(self.simulation.plan(fault))
        nets = self.circuit.wires.get(fault.site, {})
        if len(fault.bits) != 1 or fault.bits[0] not in nets or fault.index is not None:
            raise BadInput(f"fault '{fault}': the design has no such net; give its whole name and one bit")
        if fault.end is not None:
            raise BadInput(f"fault '{fault}': a fault on a net has no end")
        net = nets[fault.bits[0]]
        trial = self.simulation.plan_without_forces(fault)
        switching = [TimedForce(SWITCH, 0, 0, BitFault.STUCK1, trial.cycle, trial.cycle + 1)]
        if fault.kind in STUCK_VALUES:
            return GatePlan(
                trial._replace(forces=switching, lasting=True), Override(0, net, STUCK_VALUES[fault.kind])
            )
        switching.append(TimedForce(SWITCH, 0, 0, BitFault.STUCK0, trial.cycle + 1, trial.cycle + 2))
        return GatePlan(trial._replace(forces=switching), Invert(0, net))

    def is_in_logic(self, fault: Fault) -> bool:
        is_wire = fault.site in self.circuit.wires and not fault.in_model
        return fault.kind == "set" or (fault.kind in STUCK_VALUES and is_wire)

    def place_of(self, force: TimedForce) -> int:
        """Where the force's bit is in a state."""
        return int(self._places[force.site][force.word, force.bit])

    def state_before(self, request: int) -> Octets:
        """The fault-free state as a request begins, or as the last is over."""
        return np.unpackbits(self._packed_state(request), count=len(self._order))

    def is_latent(self, differing: Wide) -> bool:
        """Whether differences in these places of a state, between two requests, are lasting damage."""
        return bool(self._lasts[differing].any())

    def _read_state(self, request: int) -> Octets:
        simulation = self.simulation
        simulation.rewind(simulation.requests[request])
        bits = np.concatenate([simulation.probe.bits(site).ravel() for site in simulation.sites.all])
        return np.packbits(bits[self._order])


def _places_in_state(circuit: Circuit, simulation: Simulation) -> list[Wide]:
    """For each of Verilator's sites, the place of each bit of each word."""
    numbers = {flip_flop.q: number for number, flip_flop in enumerate(circuit.flip_flops)}
    places = {}
    for name, nets in circuit.registers.items():
        if not set(nets.values()) <= numbers.keys():
            raise BadInput(f"{name} has an asynchronous reset")
        places[name] = np.array([[numbers[nets[bit]] for bit in sorted(nets)]])
    first = len(numbers)
    for memory in circuit.memories:
        places[memory.name] = first + np.arange(memory.words * memory.width).reshape(-1, memory.width)
        first += places[memory.name].size

    sites = {site.name: site for site in simulation.sites.all}
    for name in sorted(places.keys() | sites.keys()):
        if (
            name not in places
            or name not in sites
            or places[name].shape != (sites[name].words, sites[name].width)
        ):
            raise BadInput(f"Yosys and Verilator do not find the same stored bits in {name}")
    return [places[name] for name in sites]


def _check_outputs_are_registered(circuit: Circuit) -> None:
    """The host reads the pins before it sets rx_i, so they must not follow rx_i within a cycle."""
    sources = {gate.output: gate.inputs for gate in circuit.gates}
    for memory in circuit.memories:
        sources |= {net: port.address for port in memory.reads for net in port.data}
    reached = set(circuit.output_nets)
    pending = list(reached)
    while pending:
        new = set(sources.get(pending.pop(), ())) - reached
        reached |= new
        pending += new
    if reached.intersection(circuit.inputs["rx_i"]):
        raise BadInput("an output follows rx_i with no flip-flop in between")

"""Static timing analysis from nextpnr's SDF file and the delays that nextpnr leaves out."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

_DELAYS = r"((?: \(\S+?\))+)\)"
_INTERCONNECT = re.compile(rf"\(INTERCONNECT (\S+)/(\S+) (\S+)/(\S+){_DELAYS}")
_CELL = re.compile(r'\(CELLTYPE "(.*)"\)\s*\(INSTANCE (.*)\)')
_IOPATH = re.compile(rf"\(IOPATH (\S+) (\S+){_DELAYS}")
_SETUP = re.compile(r"\(SETUPHOLD \(\w+ (\S+)\) \(\w+ (\S+)\) (\(\S+\))")
# nextpnr's constant drivers. An unused clock input is tied to one.
_CONSTANT = "$PACKER_"
# A path may end at these with no check: they leave the clocked logic, or are a carry that is not used.
_UNCLOCKED_ENDS = {"SB_IO", "SB_WARMBOOT", "TRELLIS_IO", "OBUF"}
_CARRY_INPUTS = {"CIN", "FCI"}


class CellPin(NamedTuple):
    cell: str
    port: str


class Arc(NamedTuple):
    """A delay from each of a cell's inputs that matches one regular expression to each matching output."""

    inputs: str
    outputs: str
    ns: float


class SetupTime(NamedTuple):
    """A setup time of each of a cell's inputs that matches a regular expression."""

    inputs: str
    clock: str
    ns: float


class Detour(NamedTuple):
    """A correction, of either sign, to the wire into each input that matches a regular expression."""

    inputs: str
    ns: float


Delay = Arc | SetupTime | Detour
# Gives the delays to add to a cell, from its name and its type.
MissingDelays = Callable[[str, str], Iterable[Delay]]


@dataclass(frozen=True)
class CriticalPath:
    """`arrivals` has each pin on the path, and its time in ns from the edge at the clock's source."""

    period_ns: float
    arrivals: tuple[tuple[CellPin, float], ...]

    def __str__(self) -> str:
        return "\n".join(f"{ns:8.2f}  {pin.cell}/{pin.port}" for pin, ns in self.arrivals)


class TimingGraph:
    """The pins of a design with one clock, and the longest delays between them."""

    def __init__(self, sdf: str) -> None:
        self.cell_types: dict[str, str] = {}
        self.inputs: dict[str, set[str]] = defaultdict(set)  # each cell's connected ports
        self.outputs: dict[str, set[str]] = defaultdict(set)
        self._fan_in: dict[CellPin, list[tuple[CellPin, float]]] = defaultdict(list)
        self._setups: list[tuple[CellPin, CellPin, float]] = []  # data, clock, ns
        nets, *cells = sdf.replace("\\", "").split("(CELL\n")[1:]
        for driver, output, sink, port, delays in _INTERCONNECT.findall(nets):
            self.outputs[driver].add(output)
            self.inputs[sink].add(port)
            self._fan_in[CellPin(sink, port)].append((CellPin(driver, output), _longest_ns(delays)))
        for text in cells:
            [(cell_type, cell)] = _CELL.findall(text)
            self.cell_types[cell] = cell_type
            for source, target, delays in _IOPATH.findall(text):
                self._fan_in[CellPin(cell, target)].append((CellPin(cell, source), _longest_ns(delays)))
            for port, clock, delays in _SETUP.findall(text):
                self._setups.append((CellPin(cell, port), CellPin(cell, clock), _longest_ns(delays)))

    def add(self, missing: MissingDelays) -> None:
        """Where the SDF file has the same arc or setup time, the longer one counts."""
        for cell, cell_type in self.cell_types.items():
            for delay in missing(cell, cell_type):
                inputs = _matching(cell, self.inputs[cell], delay.inputs)
                if isinstance(delay, SetupTime):
                    self._setups += [(pin, CellPin(cell, delay.clock), delay.ns) for pin in inputs]
                elif isinstance(delay, Detour):
                    for pin in inputs:
                        self._fan_in[pin] = [(driver, ns + delay.ns) for driver, ns in self._fan_in[pin]]
                else:
                    for output in _matching(cell, self.outputs[cell], delay.outputs):
                        self._fan_in[output] += [(pin, delay.ns) for pin in inputs]

    def critical_path(self) -> CriticalPath:
        """The path between registers that needs the longest clock period, with the clock's skew counted."""
        arrival, previous = self._arrivals()
        period, end = max(
            (arrival[data] + setup - arrival[clock], data)
            for data, clock, setup in self._setups
            if data in arrival and clock in arrival
        )
        path = [end]
        while path[-1] in previous:
            path.append(previous[path[-1]])
        return CriticalPath(period, tuple((pin, arrival[pin]) for pin in reversed(path)))

    def untimed_types(self) -> set[str]:
        """The types of the cells that a path enters by an input with neither a setup time nor an arc."""
        arrival, _ = self._arrivals()
        timed = {pin for fan_in in self._fan_in.values() for pin, _ in fan_in}
        timed.update(pin for data, clock, _ in self._setups for pin in (data, clock))
        ends = [pin for pin in arrival.keys() - timed if pin.port in self.inputs[pin.cell]]
        return {self.cell_types[pin.cell] for pin in ends if pin.port not in _CARRY_INPUTS} - _UNCLOCKED_ENDS

    def _arrivals(self) -> tuple[dict[CellPin, float], dict[CellPin, CellPin]]:
        """The latest time at each pin that the clock reaches, and the pin before it on that path."""
        clocks = {driver for _, clock, _ in self._setups for driver, _ in self._fan_in.get(clock, ())}
        arrival = {driver: 0.0 for driver in clocks if not driver.cell.startswith(_CONSTANT)}
        previous = {}
        graph = {pin: [source for source, _ in fan_in] for pin, fan_in in self._fan_in.items()}
        for pin in TopologicalSorter(graph).static_order():
            fan_in = self._fan_in.get(pin, ())
            if times := [(arrival[source] + ns, source) for source, ns in fan_in if source in arrival]:
                arrival[pin], previous[pin] = max(times)
        return arrival, previous


def _matching(cell: str, ports: Iterable[str], pattern: str) -> list[CellPin]:
    return [CellPin(cell, port) for port in ports if re.fullmatch(pattern, port)]


def _longest_ns(delays: str) -> float:
    """The largest of SDF's `(min:typical:max)` triples, which nextpnr writes in picoseconds."""
    return max(map(float, re.findall(r":([^:)]+)\)", delays))) / 1000

"""Reads the cells of a flat Yosys module into a circuit, and refuses by name what cannot be simulated."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from hwres.checks import suggestion
from hwres.errors import BadInput
from hwres.netlist import circuit as tables
from hwres.netlist.builder import Logic, depends_on
from hwres.netlist.circuit import HIGH, LOW, Circuit, DFlipFlop, Nets, Ram, ReadPort, WritePort
from hwres.netlist.sources import VerilogSources

Json = dict[str, Any]
Bit = int | str  # Yosys's number for a bit, a constant such as "0" or "x", or a name that is made here

# What the nets with no name of their own are called, after the signal that they feed.
LOGIC_SUFFIX = "$logic"

_GATES = {
    "$_NOT_": (tables.NOT, "A"),
    "$_AND_": (tables.AND, "AB"),
    "$_OR_": (tables.OR, "AB"),
    "$_XOR_": (tables.XOR, "AB"),
    "$_XNOR_": (tables.XOR ^ 0b1111, "AB"),
    "$_MUX_": (tables.MUX, "ABS"),
    "$buf": (tables.BUFFER, "A"),
}
_IGNORED = ("$print", "$check", "$scopeinfo")
_REFUSED = {
    "$dlatch": "is a latch",
    "$adlatch": "is a latch",
    "$dffsr": "has both an asynchronous set and an asynchronous reset",
    "$tribuf": "is a tri-state signal",
}
# Yosys breaks all other cells into the gates above.
KEPT_CELLS = ("$buf", "$alu", "$fa", "$dff", "$aldff", *_REFUSED)


@dataclass(frozen=True)
class ElaboratedDesign:
    """A circuit, and what a simulator of its Verilog must know to behave as it does."""

    circuit: Circuit
    rising: bool  # the clock's active edge
    idle_inputs: dict[int, int]  # for each input net that is an asynchronous reset, its inactive level
    # Whether simulators may differ on it under a fault: it has an x, an address that can be out of
    # range, or an asynchronous reset that comes from logic.
    ambiguous: bool


def import_module(module: Json, clock: str, sources: VerilogSources) -> ElaboratedDesign:
    """`module` is from Yosys's write_json."""
    return _Importer(module, clock).elaboration(b"\n".join(sources.files.values()))


class _Function(NamedTuple):
    table: int
    inputs: tuple[Bit, ...]


class _Stored(NamedTuple):
    """A flip-flop. `held` is its output before any asynchronous reset, and `q` is the register's bit."""

    q: Bit
    held: Bit
    d: Bit


class _Importer:
    def __init__(self, module: Json, clock: str) -> None:
        self._ports: Json = module["ports"]
        self._clock = clock
        self._names: dict[Bit, tuple[str, int]] = {}
        self._initial: dict[Bit, bool] = {}
        for name, wire in module["netnames"].items():
            if not wire["hide_name"]:
                self._names |= {bit: (name, place) for place, bit in enumerate(wire["bits"])}
            initial = reversed(wire["attributes"].get("init", ""))
            self._initial |= {bit: value == "1" for bit, value in zip(wire["bits"], initial, strict=False)}
        self._reads: dict[Bit, Sequence[Bit]] = {}  # what each bit's value depends on within a cycle
        self._functions: dict[Bit, _Function] = {}
        self._stored: list[_Stored] = []
        self._memories: dict[str, Json] = {}
        self._clocked: list[tuple[str, Bit, bool]] = []  # a name, its clock, and whether on the rising edge
        self._resets: list[tuple[Bit, bool]] = []  # asynchronous, each with its active level
        self._add_ports()
        for name, cell in module["cells"].items():
            self._add_cell(name, cell)
        self._logic = Logic()
        self._net: dict[Bit, int] = {"0": LOW, "1": HIGH}
        self._undefined: set[Bit] = set()  # those that an x or an undriven bit can reach
        self._ambiguous = False

    def elaboration(self, text: bytes) -> ElaboratedDesign:
        order = self._sorted()
        self._fold(order)
        rising = self._edge()
        memories = tuple(self._memory(name, cell) for name, cell in self._memories.items())
        inputs, outputs = (self._port_nets(direction) for direction in ("input", "output"))
        clock = inputs.pop(self._clock)[0]
        users = self._users(outputs, memories, text)
        if clock in users:
            raise BadInput(
                f"the clock {self._clock} is used as data by {users[clock]}, which cannot be simulated"
            )

        stored = [each for each in self._stored if self._net[each.held] in users]
        registers: dict[str, dict[int, int]] = {}
        for each in stored:
            name, place = self._names.get(each.q, ("$register", len(registers.get("$register", ()))))
            registers.setdefault(name, {})[place] = self._net[each.q]
        flip_flops = [
            DFlipFlop(self._net[each.held], self._nets([each.d])[0], int(self._initial.get(each.q, False)))
            for each in stored
        ]
        gates = tuple(gate for gate in self._logic.gates if gate.output in users)
        wires = self._wires(order, users, {self._net[bit] for each in stored for bit in (each.q, each.held)})
        circuit = Circuit(
            self._logic.nets, inputs, outputs, gates, tuple(flip_flops), memories, registers, wires
        )
        idle_inputs = self._idle_inputs(circuit)
        return ElaboratedDesign(circuit, rising, idle_inputs, self._ambiguous)

    def _add_ports(self) -> None:
        inputs = [name for name, port in self._ports.items() if port["direction"] == "input"]
        if self._clock not in inputs:
            raise BadInput(
                f"the design has no input {self._clock!r} for a clock; {suggestion(self._clock, inputs)}"
            )
        if len(self._ports[self._clock]["bits"]) != 1:
            raise BadInput(f"the clock {self._clock} has more than one bit")
        for name, port in self._ports.items():
            if port["direction"] == "inout":
                raise BadInput(f"{name} is an inout port, which cannot be simulated")
        for name in inputs:
            for bit in self._ports[name]["bits"]:
                self._drive(bit, ())

    def _add_cell(self, name: str, cell: Json) -> None:
        kind, pins = cell["type"], cell["connections"]
        if kind in _GATES:
            table, inputs = _GATES[kind]
            for output, *bits in zip(pins["Y"], *(pins[pin] for pin in inputs), strict=True):
                self._add_gate(output, table, *bits)
        elif kind == "$fa":
            for total, carry, *bits in zip(*(pins[pin] for pin in "YXABC"), strict=True):
                self._add_gate(total, tables.XOR3, *bits)
                self._add_gate(carry, tables.MAJORITY, *bits)
        elif kind == "$alu":
            self._add_adder(cell)
        elif kind in ("$dff", "$aldff"):
            self._add_register(cell)
        elif kind == "$mem_v2":
            self._add_memory(name, cell)
        elif kind in _REFUSED:
            signal = self._name_of(pins.get("Q") or pins["Y"], name)
            raise BadInput(f"{signal} {_REFUSED[kind]}, which cannot be simulated")
        elif kind not in _IGNORED:
            where = cell["attributes"].get("src", name)
            what = (
                f"the operation {kind} at {where}" if kind.startswith("$") else f"{name}, a black box {kind},"
            )
            raise BadInput(f"{what} cannot be simulated")

    def _drive(self, bit: Bit, reads: Sequence[Bit]) -> None:
        if bit in self._reads:
            raise BadInput(f"{self._name_of([bit])} has more than one driver")
        self._reads[bit] = reads

    def _add_gate(self, output: Bit, table: int, *inputs: Bit) -> Bit:
        self._drive(output, inputs)
        self._functions[output] = _Function(table, inputs)
        return output

    def _add_adder(self, cell: Json) -> None:
        """A ripple of full adders, as gates have no delay here."""
        pins = cell["connections"]
        signed = all(int(cell["parameters"][f"{pin}_SIGNED"], 2) for pin in "AB")
        width = len(pins["Y"])
        left, right = (
            (pins[pin] + (pins[pin][-1:] if signed and pins[pin] else ["0"]) * width) for pin in "AB"
        )
        carry = pins["CI"][0]
        for place in range(width):
            addend = self._add_gate(f"{pins['Y'][place]} addend", tables.XOR, right[place], pins["BI"][0])
            self._add_gate(pins["Y"][place], tables.XOR3, left[place], addend, carry)
            if pins.get("X"):
                self._add_gate(pins["X"][place], tables.XOR, left[place], addend)
            carry_out = pins["CO"][place] if pins.get("CO") else f"{pins['Y'][place]} carry"
            carry = self._add_gate(carry_out, tables.MAJORITY, left[place], addend, carry)

    def _add_register(self, cell: Json) -> None:
        pins, parameters = cell["connections"], cell["parameters"]
        self._clocked.append(
            (self._name_of(pins["Q"]), pins["CLK"][0], bool(int(parameters["CLK_POLARITY"], 2)))
        )
        if cell["type"] == "$dff":
            for q, d in zip(pins["Q"], pins["D"], strict=True):
                self._drive(q, ())
                self._stored.append(_Stored(q, q, d))
            return
        # An asynchronous reset overrides the register's value at once, and also its next value.
        reset, active_high = pins["ALOAD"][0], bool(int(parameters["ALOAD_POLARITY"], 2))
        self._resets.append((reset, active_high))
        for q, d, value in zip(pins["Q"], pins["D"], pins["AD"], strict=True):
            stored = _Stored(q, f"{q} held", f"{q} next")
            self._drive(stored.held, ())
            for output, usual in ((q, stored.held), (stored.d, d)):
                self._add_gate(
                    output, tables.MUX, *((usual, value) if active_high else (value, usual)), reset
                )
            self._stored.append(stored)

    def _add_memory(self, name: str, cell: Json) -> None:
        pins, parameters = cell["connections"], cell["parameters"]
        self._memories[name] = cell
        if "1" in parameters["RD_CLK_ENABLE"] or "0" in parameters["WR_CLK_ENABLE"][: len(pins["WR_CLK"])]:
            raise BadInput(f"the memory {name} is written without a clock, which cannot be simulated")
        if parameters["OFFSET"].startswith("1"):
            raise BadInput(f"the memory {name} has negative addresses, which cannot be simulated")
        for address, data in _memory_ports(cell, "RD", "ADDR", "DATA"):
            for bit in data:
                self._drive(bit, address)
        for clock, polarity in zip(pins["WR_CLK"], reversed(parameters["WR_CLK_POLARITY"]), strict=False):
            self._clocked.append((name, clock, polarity == "1"))

    def _name_of(self, bits: Iterable[Bit], otherwise: str = "a signal") -> str:
        """The name of one of `bits`, or else of the nearest named signal that they feed."""
        reached = set(bits)
        while not (named := sorted(self._names[bit][0] for bit in reached if bit in self._names)):
            readers = {bit for bit, reads in self._reads.items() if not reached.isdisjoint(reads)}
            if readers <= reached:
                return otherwise
            reached |= readers
        return named[0]

    def _sorted(self) -> list[Bit]:
        try:
            return list(TopologicalSorter(self._reads).static_order())
        except CycleError as error:
            raise BadInput(
                f"{self._name_of(error.args[1])} is in a combinational loop, which cannot be simulated"
            ) from None

    def _fold(self, order: list[Bit]) -> None:
        """Give each bit a net."""
        for bit in order:
            if bit in self._functions:
                table, inputs = self._functions[bit]
                if "z" in inputs:
                    raise BadInput(f"{self._name_of([bit])} {_REFUSED['$tribuf']}, which cannot be simulated")
                nets = [self._net.get(each, LOW) for each in inputs]
                self._net[bit] = self._logic.gate(table, *nets)
                undefined = [self._is_undefined(each) for each in inputs]
                if any(undefined) and depends_on(table, nets, undefined):
                    self._undefined.add(bit)
            elif bit in self._reads:
                self._net[bit] = self._logic.new_net()

    def _nets(self, bits: Sequence[Bit]) -> Nets:
        """The nets of bits that are stored or put out. An x and an undriven bit are low."""
        self._ambiguous |= any(map(self._is_undefined, bits))
        return tuple(self._net.get(bit, LOW) for bit in bits)

    def _is_undefined(self, bit: Bit) -> bool:
        return bit not in self._net or bit in self._undefined

    def _port_nets(self, direction: str) -> dict[str, Nets]:
        ports = self._ports.items()
        return {name: self._nets(port["bits"]) for name, port in ports if port["direction"] == direction}

    def _edge(self) -> bool:
        """Whether the whole design is clocked on the rising edge of the clock, and not on the falling one."""
        clock = self._net[self._ports[self._clock]["bits"][0]]
        for name, bit, _ in self._clocked:
            if self._net.get(bit) != clock:
                while bit in self._functions and self._functions[bit].table == tables.BUFFER:
                    if (source := self._functions[bit].inputs[0]) not in self._names:
                        break
                    bit = source
                raise BadInput(
                    f"{name} is clocked by {self._name_of([bit], 'logic')} and not by {self._clock}; "
                    "only one clock, with no gating, can be simulated"
                )
        edges = {rising: name for name, _, rising in self._clocked}
        if len(edges) > 1:
            raise BadInput(
                f"{edges[False]} is clocked on the falling edge and {edges[True]} on the rising edge; "
                "only one edge can be simulated"
            )
        return False not in edges

    def _memory(self, name: str, cell: Json) -> Ram:
        words, width, first = (int(cell["parameters"][key], 2) for key in ("SIZE", "WIDTH", "OFFSET"))

        def address_of(bits: Sequence[Bit]) -> Nets:
            nets = list(self._nets(bits))
            while nets and nets[-1] == LOW:
                nets.pop()
            if any(net > HIGH for net in nets):
                self._ambiguous |= first > 0 or 1 << len(nets) > words
            return tuple(nets)

        reads = [
            ReadPort(address_of(address), self._nets(data))
            for address, data in _memory_ports(cell, "RD", "ADDR", "DATA")
        ]
        writes = [
            WritePort(address_of(address), self._nets(data), self._nets(enables))
            for address, data, enables in _memory_ports(cell, "WR", "ADDR", "DATA", "EN")
        ]
        initial = bytes(value == "1" for value in reversed(cell["parameters"]["INIT"]))
        return Ram(
            name, words, width, initial.ljust(words * width, b"\0"), tuple(reads), tuple(writes), first
        )

    def _users(self, outputs: dict[str, Nets], memories: Sequence[Ram], text: bytes) -> dict[int, str]:
        """For each net that is in use, the nearest named signal, register or memory that it feeds."""
        named: dict[int, str] = {}
        for bit, (name, _) in self._names.items():
            named.setdefault(self._net.get(bit, LOW), name)
        inputs = {gate.output: gate.inputs for gate in self._logic.gates}
        inputs |= {self._net[each.held]: (self._net.get(each.d, LOW),) for each in self._stored}
        reached = [(net, name) for name, nets in outputs.items() for net in nets]
        for memory in memories:
            ports = [*memory.reads, *memory.writes]
            reached += [(net, memory.name) for port in ports for nets in port for net in nets]
        registers = {self._names[each.q][0] for each in self._stored if each.q in self._names}
        temporaries = _temporaries(registers, text)
        for each in self._stored:
            name, _ = self._names.get(each.q, ("$register", 0))
            named[self._net[each.held]] = named[self._net[each.q]] = name
            if name not in temporaries:
                reached += [(self._net[each.q], name), (self._net[each.held], name)]
        users: dict[int, str] = {}
        for net, user in reached:  # breadth first, as the list grows
            if net > HIGH and net not in users:
                users[net] = user
                reached += [(source, named.get(net, user)) for source in inputs.get(net, ())]
        return users

    def _wires(self, order: list[Bit], users: dict[int, str], stored: set[int]) -> dict[str, dict[int, int]]:
        """Name each net that is not a register's: by the first name after its driver, or else by its user."""
        unnamed = users.keys() - stored
        wires: dict[str, dict[int, int]] = {}
        for bit in order:
            if bit in self._names and (net := self._net.get(bit, LOW)) in unnamed:
                name, place = self._names[bit]
                wires.setdefault(name, {})[place] = net
                unnamed.remove(net)
        counts = Counter[str]()
        for net in sorted(unnamed):
            wires.setdefault(users[net] + LOGIC_SUFFIX, {})[counts[users[net]]] = net
            counts[users[net]] += 1
        return wires

    def _idle_inputs(self, circuit: Circuit) -> dict[int, int]:
        inverted = {gate.output: gate.inputs[0] for gate in circuit.gates if len(gate.inputs) == 1}
        inputs, idle = set(circuit.input_nets), {}
        for bit, active_high in self._resets:
            net = self._nets([bit])[0]
            while net in inverted:
                net = inverted[net]
                active_high = not active_high
            if net in inputs:
                idle[net] = int(not active_high)
            else:
                self._ambiguous = True
        return idle


def _memory_ports(cell: Json, side: str, *pins: str) -> list[tuple[Sequence[Bit], ...]]:
    """The bits on those pins of each read or write port."""
    count = int(cell["parameters"][f"{side}_PORTS"], 2)
    joined = [cell["connections"][f"{side}_{pin}"] for pin in pins]
    return [
        tuple(bits[port * len(bits) // count : (port + 1) * len(bits) // count] for bits in joined)
        for port in range(count)
    ]


def _temporaries(registers: Iterable[str], text: bytes) -> set[str]:
    """Loop counters, and variables with no non-blocking assignment.

    Yosys gives a flip-flop to every variable of a clocked block. These have one only if something reads it.
    """
    source = text.decode(errors="replace")
    targets = re.findall(r"(\{[^;=]*\}|[\w$\\][^\s;=()<]*(?:\s*\[[^;=]*\][\w.]*)?)\s*<=", source)
    assigned = set(re.findall(r"[\w$]+", " ".join(targets)))
    assigned -= set(re.findall(r"\bfor\s*\(\s*(\w+)\s*=", source))
    return {name for name in registers if re.split(r"[^\w$]", name)[-1] not in assigned}

"""What an upset of each configuration bit does to the decoded circuit, found without decoding it again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from hwres.arrays import Flags, Integers, Octets, Rows
from hwres.netlist.builder import simplified
from hwres.netlist.circuit import BUFFER, HIGH, LOW, DFlipFlop, LogicGate
from hwres.netlist.ice40.database import NO_WIRE, TileKind, up5k
from hwres.netlist.ice40.fabric import (
    ASSUMPTIONS,
    CLOCK,
    FIRST_WIRE,
    LUT_BITS,
    Assumption,
    Fabric,
    Function,
    LogicCell,
    NotModelled,
    layout,
)

_NONE = -1


class BitEffect(IntEnum):
    """Those from LUT on change the circuit, and are simulated."""

    UNASSIGNED = 0  # IceStorm knows of no function
    UNUSED = 1  # no output depends on what it changes
    UNMODELLED = 2
    LOOP = 3  # it closes a combinational loop
    LUT = 4  # an entry of a LUT
    MODE = 5  # of a flip-flop or a carry
    OPEN = 6  # a wire or pin loses its driver, or gets one that floats
    REROUTED = 7  # it gets another driver
    SHORT = 8  # it gets a second one


class CircuitChange(NamedTuple):
    """`gates` take the place of the circuit's gates with the same outputs."""

    effect: BitEffect
    gates: tuple[LogicGate, ...] = ()
    net: int = LOW  # the first that it changes, which says whose logic it is in


def unmodelled_bits(fabric: Fabric) -> Flags:
    """The settings of column buffers, pads, the PLL and hard blocks, as far as they may matter."""
    database, bits = up5k(), fabric.configuration.bits
    targets = [net - FIRST_WIRE for net in fabric.drivers]
    pins = np.isin(database.switches.target, targets) & ~database.feeds_switches[database.switches.target]
    in_use = {(x, y) for x, y, _, _ in database.addresses(database.switches.bits[pins, 0]).tolist()}
    found = np.zeros(database.bits, bool)
    for x, y in np.argwhere(database.kinds).tolist():
        kind = database.kinds[x, y]
        # A DSP takes four tiles and an SPRAM's pins are in four, and any of them may hold a setting.
        near_pins = any((x, y + step) in in_use for step in range(-3, 4))
        for name, numbers in database.functions(x, y).items():
            if name.startswith("ColBufCtrl"):
                found[numbers] = bits[numbers]
            elif kind != TileKind.LOGIC and not (name == "NegClk" and kind != TileKind.IO):
                found[numbers] = kind == TileKind.IO or near_pins
    return found


def check_modelled(bit: int, fabric: Fabric) -> None:
    if unmodelled_bits(fabric)[bit]:
        raise NotModelled("it sets up a column buffer, a pad, the PLL, a RAM or a DSP")


class UpsetAnalysis:
    """The upsets of one configuration.

    `circuit` has every gate of the chip, since an upset may connect any of them. It also has a spare
    flip-flop, which stands for whichever one an upset brings into use.
    """

    def __init__(self, fabric: Fabric) -> None:
        fabric.circuit()  # refuses what cannot be simulated
        self._fabric = fabric
        self._order = fabric.in_order(fabric.gates)
        circuit = fabric.circuit_of(self._order)
        self._spare = DFlipFlop(q=circuit.nets, d=circuit.nets + 1)
        self.circuit = replace(
            circuit,
            nets=self._spare.d + 1,
            gates=(*circuit.gates, LogicGate(self._spare.d, LOW, ())),
            flip_flops=(*circuit.flip_flops, self._spare),
        )
        self._roots: dict[int, int] = {}
        for net in self._order:
            table, inputs = fabric.gates[net]
            if not inputs or (table == BUFFER and len(inputs) == 1):
                self._roots[net] = self._roots.get(inputs[0], inputs[0]) if inputs else table
        self._readers: dict[int, list[int]] = {}
        for net, (_, inputs) in fabric.functions.items():
            for source in inputs:
                self._readers.setdefault(source, []).append(net)
        self._unmodelled = unmodelled_bits(fabric)
        self._owners = _owners()
        self._find_cones()

    def upset(self, bit: int, assumption: Assumption) -> CircuitChange:
        switch, cell, pin = self._owners[bit].tolist()
        if switch != _NONE:
            return self._in_switch(bit, switch, assumption)
        if cell != _NONE:
            return self._in_cell(bit, layout().cells[cell], assumption)
        if pin != _NONE:
            return self._at_pin(pin, assumption)
        if self._unmodelled[bit]:
            return CircuitChange(BitEffect.UNMODELLED)
        return CircuitChange(BitEffect.UNUSED if _named_bits()[bit] else BitEffect.UNASSIGNED)

    def census(self) -> tuple[Octets, Integers]:
        """For every bit, its BitEffect under the first assumption that gives it one, and its net."""
        database, live = up5k(), self._fabric.live
        effects = np.where(_named_bits(), BitEffect.UNUSED, BitEffect.UNASSIGNED).astype(np.uint8)
        effects[self._unmodelled] = BitEffect.UNMODELLED
        nets = np.zeros(database.bits, np.int32)
        read = [net for net, readers in self._readers.items() if not live.keys().isdisjoint(readers)]
        switches, *others = self._owners.T
        matters = np.append(np.isin(FIRST_WIRE + database.switches.target, read), False)
        for bit in np.flatnonzero(matters[switches] | (np.max(others, axis=0) != _NONE)).tolist():
            for assumption in ASSUMPTIONS.values():
                effects[bit], _, nets[bit] = self.upset(bit, assumption)
                if effects[bit] != BitEffect.UNUSED or switches[bit] == _NONE:
                    break
        return effects, nets

    def batches(self, upsets: Sequence[tuple[LogicGate, ...]], size: int) -> Iterator[list[int]]:
        """The places of upsets that can share a program. Two that close no loop alone may do so together."""
        waiting = list(range(len(upsets)))[::-1]
        while waiting:
            batch: list[int] = []
            deferred = []
            # For each upset in the batch: the gates that it newly reads, and all that it can now reach.
            reads, reaches = np.zeros((2, size, len(self._cone_bits) // 64 + 1), np.uint64)
            while waiting and len(batch) < size:
                place = waiting.pop()
                new_inputs, cone = (
                    np.frombuffer(each.to_bytes(reads[0].nbytes, "little"), np.uint64)
                    for each in self._new_paths(upsets[place])
                )
                others = slice(len(batch))
                cone = cone | np.bitwise_or.reduce(reaches[others][_meeting(reads[others], cone)])
                if (cone & new_inputs).any():
                    deferred.append(place)
                    continue
                reaches[_meeting(reaches[others], new_inputs)] |= cone
                reads[len(batch)] = new_inputs
                reaches[len(batch)] = cone
                batch.append(place)
            waiting += deferred[::-1]
            yield batch

    def _new_paths(self, gates: tuple[LogicGate, ...]) -> tuple[int, int]:
        """As sets of cone bits: what the gates read and did not before, and what they feed."""
        inputs = cone = 0
        for gate in gates:
            if gate.output != self._spare.d:
                before = [self._roots.get(net, net) for net in self._fabric.gates[gate.output][1]]
                cone |= self._cones[gate.output]
                for net in gate.inputs:
                    inputs |= 0 if net in before else self._cone_bits.get(net, 0)
        return inputs, cone

    def _find_cones(self) -> None:
        """A net's cone is the set of gates that follow it within a cycle, of those that a wire can carry."""
        gates = self._fabric.gates
        carried = {self._roots.get(net, net) for net in gates if net < layout().nets}
        carried -= {cell.d for cell in layout().cells}
        self._cone_bits = {net: 1 << place for place, net in enumerate(sorted(carried & gates.keys()))}
        self._cones = cones = {net: self._cone_bits.get(net, 0) for net in gates}
        for net in reversed(self._order):
            for source in gates[net][1]:
                if source in cones:
                    cones[source] = cones[source] | cones[net] if cones[source] else cones[net]

    def _in_cell(self, bit: int, cell: LogicCell, assumption: Assumption) -> CircuitChange:
        fabric = self._fabric
        bits = fabric.configuration.bits[cell.bits].tolist()
        place = cell.bits.index(bit)
        bits[place] ^= 1
        if cell.d not in fabric.functions:
            cell = cell._replace(q=self._spare.q, d=self._spare.d)
        changed = {
            net: fabric.gate(function, assumption, {self._spare.q: self._spare.q})
            for net, function in cell.functions(bits).items()
            if function != fabric.functions.get(net)
        }
        return self._judged(BitEffect.LUT if place in LUT_BITS else BitEffect.MODE, changed)

    def _at_pin(self, pin: int, assumption: Assumption) -> CircuitChange:
        """The bit inverts a clock, or the level at which a carry chain starts."""
        fabric = self._fabric
        if pin in layout().clock_edges:
            level = CLOCK if fabric.levels.get(pin) == HIGH else fabric.seen(pin, assumption)
        elif pin in fabric.functions:
            return CircuitChange(BitEffect.UNUSED)
        else:
            level = 1 - fabric.undriven(pin, assumption)
        return self._judged(BitEffect.MODE, self._read_as(pin, level, assumption))

    def _in_switch(self, bit: int, switch: int, assumption: Assumption) -> CircuitChange:
        fabric, switches = self._fabric, up5k().switches
        net = FIRST_WIRE + int(switches.target[switch])
        value = int(fabric.switch_values[switch])
        choices = switches.sources[switch].tolist()
        old, new = choices[value], choices[value ^ 1 << switches.bits[switch].tolist().index(bit)]
        if old == new:
            return CircuitChange(BitEffect.UNUSED)
        sources = [each for each in fabric.drivers.get(net, ()) if each != FIRST_WIRE + old]
        if new != NO_WIRE:
            sources.append(FIRST_WIRE + new)
        if not sources:
            effect = BitEffect.OPEN
            gate: Function = (fabric.undriven(net, assumption), ())
        else:
            function = fabric.joined(sources, assumption)
            gate = fabric.gate(function, assumption)
            is_driven = function[1][0] in fabric.functions
            effect = (
                BitEffect.SHORT if function[1][1:] else BitEffect.REROUTED if is_driven else BitEffect.OPEN
            )
        if net in layout().clock_edges:
            falling = fabric.configuration.bits[layout().clock_edges[net]].any()
            return self._judged(
                effect, self._read_as(net, fabric.clock_level(gate, bool(falling)), assumption)
            )
        if self._roots.get(net) == CLOCK:
            return CircuitChange(BitEffect.UNMODELLED, net=net)
        if net in fabric.functions:
            return self._judged(effect, {net: gate})
        return self._judged(effect, self._read_as(net, gate[1][0] if gate[1] else gate[0], assumption))

    def _read_as(self, pin: int, source: int, assumption: Assumption) -> dict[int, Function]:
        """The gates that read a pin with no gate of its own, if it carries `source`."""
        fabric = self._fabric
        readers = self._readers.get(pin, ())
        return {net: fabric.gate(fabric.functions[net], assumption, {pin: source}) for net in readers}

    def _judged(self, effect: BitEffect, changed: Mapping[int, Function]) -> CircuitChange:
        fabric = self._fabric
        first = next(
            (net for net in changed if net in fabric.live and changed[net] != fabric.gates[net]), None
        )
        if first is None:
            return CircuitChange(BitEffect.UNUSED)
        gates = []
        for net, gate in changed.items():
            before = fabric.gates.get(net, (LOW, ()))
            if net != self._spare.d and any(
                self._follows(each, net) for each in gate[1] if each not in before[1]
            ):
                return CircuitChange(BitEffect.LOOP, net=first)
            rooted = self._rooted(gate)
            if CLOCK in rooted[1]:
                return CircuitChange(BitEffect.UNMODELLED, net=first)
            if rooted != self._rooted(before):
                gates.append(LogicGate(self._last_copy(net), *rooted))
        return CircuitChange(effect, tuple(gates), first) if gates else CircuitChange(BitEffect.UNUSED)

    def _follows(self, net: int, earlier: int) -> bool:
        """Whether `net` depends on `earlier` within a cycle."""
        root = self._roots.get(net, net)
        if root == self._roots.get(earlier, earlier) and earlier in self._fabric.path(net):
            return True
        return bool(self._cones[earlier] & self._cone_bits.get(root, 0))

    def _rooted(self, gate: Function) -> Function:
        """In terms of the nets that its inputs are copies of, so that equal faults look equal."""
        return simplified(gate[0], [self._roots.get(net, net) for net in gate[1]])

    def _last_copy(self, net: int) -> int:
        """The end of a run of wires with no branch. A fault anywhere along it has the same effect."""
        while True:
            readers = self._readers.get(net, [])
            feeds_one_wire = len(readers) == 1 and readers[0] < FIRST_WIRE + up5k().wires
            if not (feeds_one_wire and self._fabric.gates[readers[0]] == (BUFFER, (net,))):
                return net
            [net] = readers


@cache
def _owners() -> Integers:
    """For each bit: the switch, the logic cell, or else the pin that it belongs to."""
    database = up5k()
    owners = np.full((database.bits + 1, 3), _NONE, np.int32)
    switches, cells, pins = owners.T
    switches[database.switches.bits] = np.arange(len(database.switches.bits))[:, None]
    cells[[cell.bits for cell in layout().cells]] = np.arange(len(layout().cells))[:, None]
    pins[list(layout().carry_levels.values())] = list(layout().carry_levels)
    for pin, bits in layout().clock_edges.items():
        pins[bits] = pin
    return owners[:-1]


@cache
def _named_bits() -> Flags:
    database = up5k()
    named: Flags = _owners().max(axis=1) != _NONE
    for x, y in np.argwhere(database.kinds).tolist():
        named[[bit for bits in database.functions(x, y).values() for bit in bits]] = True
    return named


def _meeting(sets: Rows, other: Rows) -> Integers:
    """The rows that share a bit with `other`."""
    words = np.flatnonzero(other)
    return np.flatnonzero((sets[:, words] & other[words]).any(axis=1))

"""Gives each lane a clock enable for its memories, and spares them the reads that nothing uses."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

from hwres.netlist.builder import Logic
from hwres.netlist.circuit import AND, AND_NOT, MUX, Circuit, LogicGate, ReadPort, WritePort

RUNNING = "$running"


def gated(circuit: Circuit) -> Circuit:
    """The circuit with one more input, RUNNING, without which no memory is written. Nets keep their numbers.

    A read costs time for each address that some lane has. So a lane reads address 0 unless it is running
    and will use the word.
    """
    logic = Logic()
    logic.nets = circuit.nets
    running = logic.new_net()
    gate = cache(logic.gate)
    readers = _readers(circuit)

    def gated_read(port: ReadPort) -> ReadPort:
        uses = {_selection(reader, net) for net in port.data for reader in readers[net]}
        enable = running
        if len(uses) == 1 and (use := uses.pop()):
            select, level = use
            enable = gate(AND if level else AND_NOT, running, select)
        return port._replace(address=tuple(gate(AND, net, enable) for net in port.address))

    def gated_write(port: WritePort) -> WritePort:
        return port._replace(enables=tuple(gate(AND, net, running) for net in port.enables))

    memories = tuple(
        replace(each, reads=tuple(map(gated_read, each.reads)), writes=tuple(map(gated_write, each.writes)))
        for each in circuit.memories
    )
    inputs = circuit.inputs | {RUNNING: (running,)}
    return replace(
        circuit, nets=logic.nets, inputs=inputs, gates=(*circuit.gates, *logic.gates), memories=memories
    )


def _readers(circuit: Circuit) -> dict[int, list[LogicGate | None]]:
    """The gates that read each net. None stands for a flip-flop, an output or a memory."""
    readers: dict[int, list[LogicGate | None]] = defaultdict(list)
    for gate in circuit.gates:
        for net in gate.inputs:
            readers[net].append(gate)
    pins = [*circuit.output_nets, *(each.d for each in circuit.flip_flops)]
    for memory in circuit.memories:
        pins += [net for port in memory.reads for net in port.address]
        pins += [net for port in memory.writes for nets in port for net in nets]
    for net in pins:
        readers[net].append(None)
    return readers


def _selection(reader: LogicGate | None, net: int) -> tuple[int, int] | None:
    """If `reader` is a multiplexer with `net` on one side, its select and the level that passes `net`."""
    if reader and reader.table == MUX and len(reader.inputs) == 3 and reader.inputs.count(net) == 1:
        side = reader.inputs.index(net)
        return (reader.inputs[2], side) if side < 2 else None
    return None

"""One configured chip, simulated a cycle at a time by following only the nets that change.

Loading a model over a serial line takes a million cycles in which almost nothing switches. That suits
this simulator, and not the bit-parallel one. Each is a check on the other.
"""

from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers

from hwres.arrays import Integers, Octets, Wide
from hwres.errors import BadInput
from hwres.jit import helper, kernel
from hwres.netlist.builder import without_copies
from hwres.netlist.circuit import BUFFER, HIGH, LOW, Circuit, LogicGate, Nets

_WORD_BITS = 64
_GATE = -1
trailing_zeros: Any = numbers.trailing_zeros  # its declared type is not how kernels call it


class _ChipNode(NamedTuple):
    inputs: Nets = ()
    first_net: int = LOW
    table: int = 0


class _NodeGraph(NamedTuple):
    """Each node keeps its inputs as the bits of one number, and a change of a net toggles its readers' bits.

    The gates and read ports come first, each after its inputs. From `first_flip_flop` on come the flip-flops,
    then the address, data and enables of each write port, the inputs, and last the outputs.
    """

    inputs: Wide
    values: Wide
    tables: Wide
    first_words: Integers  # of a read port's memory, or _GATE
    first_nets: Integers  # the net of the lowest bit of a node's value
    spans: Integers  # for each net, where its readers begin
    readers: Integers  # 64 times the node, plus the place among its inputs
    changed: Wide  # a bit for each node
    words: Wide  # of all the memories
    read_nodes: Integers  # for each memory
    loading: Integers  # room for a list of flip-flops
    first_flip_flop: int  # a multiple of 64


class Chip:
    """It starts from the state of `before`, where that has one.

    The circuit's gates follow their inputs and have up to six. Each memory has one read and one write port.
    """

    def __init__(self, circuit: Circuit, before: "Chip | None" = None) -> None:
        self._circuit = circuit = without_copies(before.with_state(circuit) if before else circuit)
        if any((len(each.reads), len(each.writes)) != (1, 1) for each in circuit.memories):
            raise BadInput("a memory has other ports than one to read and one to write")
        circuit = _with_consecutive_reads(circuit)
        # What follows a read port ends at flip-flops, and never at another port. So it can all go last.
        late = {net for memory in circuit.memories for net in memory.reads[0].data}
        for gate in circuit.gates:
            if not late.isdisjoint(gate.inputs):
                late.add(gate.output)
        gates = [_ChipNode(each.inputs, each.output, each.table) for each in circuit.gates]
        nodes = [gate for gate in gates if gate.first_net not in late]
        read_nodes = len(nodes) + np.arange(len(circuit.memories))
        nodes += [
            _ChipNode(port.address, port.data[0]) for memory in circuit.memories for port in memory.reads
        ]
        nodes += [gate for gate in gates if gate.first_net in late]
        nodes += [_ChipNode()] * (-len(nodes) % _WORD_BITS)
        first_flip_flop = len(nodes)
        nodes += [_ChipNode((each.d,), each.q) for each in circuit.flip_flops]
        nodes += [_ChipNode(nets) for memory in circuit.memories for nets in memory.writes[0]]
        nodes += [_ChipNode((), circuit.input_nets[0]), _ChipNode(circuit.output_nets)]

        sizes = [memory.words for memory in circuit.memories]
        first_words = np.full(len(nodes), _GATE, np.int32)
        first_words[read_nodes] = np.cumsum(sizes) - sizes
        places = [
            (net, number * _WORD_BITS + place)
            for number, node in enumerate(nodes)
            for place, net in enumerate(node.inputs)
        ]
        nets, readers = np.array(sorted(places), np.uint32).T
        words = [
            np.frombuffer(each.initial, np.uint8).reshape(-1, each.width) @ (1 << np.arange(each.width))
            for each in circuit.memories
        ]
        self._graph = _NodeGraph(
            inputs=np.zeros(len(nodes), np.int64),
            values=np.zeros(len(nodes), np.int64),
            tables=np.array([node.table for node in nodes], np.uint64).view(np.int64),
            first_words=first_words,
            first_nets=np.array([node.first_net for node in nodes], np.uint32),
            spans=nets.searchsorted(np.arange(circuit.nets + 1)).astype(np.uint32),
            readers=np.ascontiguousarray(readers),
            changed=np.full(len(nodes) // _WORD_BITS + 1, -1),
            words=np.concatenate([np.zeros(0, np.int64), *words]),
            read_nodes=read_nodes,
            loading=np.zeros(len(circuit.flip_flops), np.int64),
            first_flip_flop=first_flip_flop,
        )
        _start(self._graph, np.array([each.initial for each in circuit.flip_flops], np.int64))

    def copy(self) -> "Chip":
        """Another chip in the same state. That is much quicker than making one from the circuit."""
        other = copy(self)
        other._graph = deepcopy(self._graph)
        return other

    def run(self, inputs: Octets) -> Octets:
        """A cycle for each number, whose bits are the inputs. The bits of each result are the outputs."""
        outputs = np.empty_like(inputs)
        _run(self._graph, inputs, outputs)
        return outputs

    def with_state(self, circuit: Circuit) -> Circuit:
        """`circuit`, with what the same flip-flops and memories hold here as its initial values."""
        graph, own = self._graph, self._circuit
        values = graph.values[graph.first_flip_flop :].tolist()
        stored = {each.q: value for each, value in zip(own.flip_flops, values, strict=False)}
        contents = {}
        for memory, first in zip(own.memories, graph.first_words[graph.read_nodes], strict=True):
            bits = graph.words[first : first + memory.words, None] >> np.arange(memory.width) & 1
            contents[memory.name] = bits.astype(np.uint8).tobytes()
        return replace(
            circuit,
            flip_flops=tuple(each._replace(initial=stored.get(each.q, 0)) for each in circuit.flip_flops),
            memories=tuple(replace(each, initial=contents[each.name]) for each in circuit.memories),
        )


def _with_consecutive_reads(circuit: Circuit) -> Circuit:
    """A read port whose nets are scattered gets new ones, with a buffer from each to the old."""
    nets = circuit.nets
    buffers = []
    memories = []
    for memory in circuit.memories:
        [port] = memory.reads
        if port.data != tuple(range(port.data[0], port.data[0] + memory.width)):
            data = tuple(range(nets, nets + memory.width))
            nets += memory.width
            buffers += [LogicGate(old, BUFFER, (new,)) for old, new in zip(port.data, data, strict=True)]
            port = port._replace(data=data)
        memories.append(replace(memory, reads=(port,)))
    return replace(circuit, nets=nets, gates=(*buffers, *circuit.gates), memories=tuple(memories))


@helper
def _mark(graph: _NodeGraph, node: int) -> None:
    graph.changed[np.uint64(node >> 6)] |= 1 << (node & 63)


@helper
def _toggle(graph: _NodeGraph, net: int) -> None:
    # Unsigned indexes spare Numba's test for negative ones.
    for place in range(np.uint64(graph.spans[np.uint64(net)]), np.uint64(graph.spans[np.uint64(net + 1)])):
        reader = np.int64(graph.readers[place])
        graph.inputs[np.uint64(reader >> 6)] ^= 1 << (reader & 63)
        _mark(graph, int(reader >> 6))


@helper
def _drive(graph: _NodeGraph, node: int, value: int) -> None:
    """A node's nets have consecutive numbers."""
    differs = graph.values[np.uint64(node)] ^ value
    graph.values[np.uint64(node)] = value
    while differs:
        _toggle(graph, graph.first_nets[np.uint64(node)] + trailing_zeros(differs))
        differs &= differs - 1


@helper
def _take(graph: _NodeGraph, word: int) -> int:
    """The first changed node of these 64, which then counts as unchanged."""
    changed = graph.changed[np.uint64(word)]
    graph.changed[np.uint64(word)] = changed & (changed - 1)
    return int(word * _WORD_BITS + trailing_zeros(changed))


@kernel
def _start(graph: _NodeGraph, initial: Wide) -> None:
    _toggle(graph, HIGH)
    for number, value in enumerate(initial):
        _drive(graph, graph.first_flip_flop + number, value)


@kernel
def _run(graph: _NodeGraph, inputs: Octets, outputs: Octets) -> None:
    first_port = graph.first_flip_flop + len(graph.loading)
    for cycle in range(len(inputs)):
        _drive(graph, len(graph.values) - 2, inputs[cycle])
        for word in range(graph.first_flip_flop // _WORD_BITS):
            while graph.changed[np.uint64(word)]:
                node = _take(graph, word)
                at = np.uint64(node)
                if graph.first_words[at] == _GATE:
                    _drive(graph, node, graph.tables[at] >> graph.inputs[at] & 1)
                else:
                    _drive(graph, node, graph.words[graph.first_words[at] + graph.inputs[at]])
        outputs[cycle] = graph.inputs[-1]

        for memory in range(len(graph.read_nodes)):
            port = first_port + 3 * memory
            enables = graph.inputs[port + 2]
            if enables:
                read_node = graph.read_nodes[memory]
                written = graph.first_words[read_node] + graph.inputs[port]
                graph.words[written] ^= (graph.words[written] ^ graph.inputs[port + 1]) & enables
                _mark(graph, read_node)
        # Every flip-flop is sampled before any of them changes.
        count = 0
        for word in range(graph.first_flip_flop // _WORD_BITS, len(graph.changed)):
            while graph.changed[np.uint64(word)]:
                stored = _take(graph, word)
                if stored < first_port and graph.inputs[stored] != graph.values[stored]:
                    graph.loading[count] = stored
                    count += 1
        for number in range(count):
            _drive(graph, graph.loading[number], graph.values[graph.loading[number]] ^ 1)

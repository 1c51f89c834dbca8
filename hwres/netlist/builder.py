"""Building gates with constants folded away."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import cache

from hwres.netlist.circuit import BUFFER, HIGH, Circuit, LogicGate, Nets, WritePort, restricted


class Logic:
    """Gates and the nets that they drive. Equal gates are never merged, so redundancy is kept."""

    def __init__(self) -> None:
        self.nets = HIGH + 1
        self.gates: list[LogicGate] = []

    def new_net(self) -> int:
        self.nets += 1
        return self.nets - 1

    def gate(self, table: int, *inputs: int) -> int:
        """The net with that function of the inputs: a constant, one of them, or the output of a new gate."""
        table, used = simplified(table, inputs)
        if not used:
            return table
        if len(used) == 1 and table == BUFFER:
            return used[0]
        self.gates.append(LogicGate(self.new_net(), table, used))
        return self.gates[-1].output


def simplified(table: int, inputs: Sequence[int]) -> tuple[int, Nets]:
    """The same function with no input that is constant, repeated or ignored."""
    variables = list(dict.fromkeys([net for net in inputs if net > HIGH]))
    table, used = _folded(table, tuple([net if net <= HIGH else 2 + variables.index(net) for net in inputs]))
    return table, tuple([variables[number] for number in used])


def without_copies(circuit: Circuit, kept: Container[int] = ()) -> Circuit:
    """The same circuit with no buffers or constant gates, but for `kept`. Gates must follow their inputs."""
    same: dict[int, int] = {}

    def roots(nets: Iterable[int]) -> Nets:
        return tuple([same.get(net, net) for net in nets])

    gates = []
    for output, table, inputs in circuit.gates:
        table, inputs = simplified(table, roots(inputs))
        if output not in kept and (not inputs or (table == BUFFER and len(inputs) == 1)):
            same[output] = inputs[0] if inputs else table
        else:
            gates.append(LogicGate(output, table, inputs))
    memories = [
        replace(
            memory,
            reads=tuple(port._replace(address=roots(port.address)) for port in memory.reads),
            writes=tuple(WritePort(*map(roots, port)) for port in memory.writes),
        )
        for memory in circuit.memories
    ]
    return replace(
        circuit,
        outputs={name: roots(nets) for name, nets in circuit.outputs.items()},
        gates=tuple(gates),
        flip_flops=tuple(each._replace(d=same.get(each.d, each.d)) for each in circuit.flip_flops),
        memories=tuple(memories),
        wires={
            name: dict(zip(bits, roots(bits.values()), strict=True)) for name, bits in circuit.wires.items()
        },
    )


def depends_on(table: int, inputs: Sequence[int], chosen: Sequence[bool]) -> bool:
    """Whether any of the `chosen` inputs matters, once the constants among the others are folded."""
    pattern = tuple(
        net if net <= HIGH and not chosen[place] else 2 + place for place, net in enumerate(inputs)
    )
    return any(chosen[place] for place in _folded(table, pattern)[1])


@cache
def _folded(table: int, pattern: Nets) -> tuple[int, Nets]:
    """A table over the variables that matter, and their numbers. `pattern` has 0, 1 or 2 + a variable."""
    used = list(range(max(1, *pattern, 0) - 1))
    folded = 0
    for row in range(1 << len(used)):
        values = [0, 1, *(row >> number & 1 for number in used)]
        folded |= (table >> sum(values[each] << place for place, each in enumerate(pattern)) & 1) << row
    for place in reversed(range(len(used))):
        if (low := restricted(folded, len(used), place, 0)) == restricted(folded, len(used), place, 1):
            folded = low
            del used[place]
    return folded, tuple(used)

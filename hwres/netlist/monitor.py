"""Logic that watches a circuit in every lane, and tells the simulator what to record and when to stop."""

from collections.abc import Iterable

from hwres.netlist.circuit import LOW, OR, Circuit, LogicGate


class Monitor:
    """Extra gates beside a circuit. They read its nets as a fault leaves them, and never drive it."""

    def __init__(self, circuit: Circuit) -> None:
        self.nets = circuit.nets
        self.gates: list[LogicGate] = []
        self.copies: dict[int, int] = {}  # for each net that `fault_free` made, the net that it copies
        self.flags: list[int] = []
        self.raised: list[int] = []
        self.done = LOW  # a fault is dropped once this net is high in its lane

    def gate(self, table: int, *inputs: int) -> int:
        self.gates.append(LogicGate(self._new_net(), table, inputs))
        return self.gates[-1].output

    def any(self, nets: Iterable[int]) -> int:
        result = LOW
        for net in nets:
            result = net if result == LOW else self.gate(OR, result, net)
        return result

    def fault_free(self, net: int) -> int:
        """A net that has, in every lane, the value that `net` has with no fault."""
        copy = self._new_net()
        self.copies[copy] = net
        return copy

    def flag(self, net: int) -> int:
        """Record the first cycle in which `net` is high. The net returned is high in all later cycles."""
        self.flags.append(net)
        self.raised.append(self._new_net())
        return self.raised[-1]

    def _new_net(self) -> int:
        self.nets += 1
        return self.nets - 1

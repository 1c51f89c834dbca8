"""Building gates with constants folded away."""

from collections.abc import Sequence
from functools import cache

from hwres.netlist.circuit import BUFFER, HIGH, LogicGate, Nets, restricted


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
        variables = list(dict.fromkeys(net for net in inputs if net > HIGH))
        pattern = tuple(net if net <= HIGH else 2 + variables.index(net) for net in inputs)
        table, used = _folded(table, pattern)
        if not used:
            return table
        if len(used) == 1 and table == BUFFER:
            return variables[used[0]]
        self.gates.append(LogicGate(self.new_net(), table, tuple(variables[number] for number in used)))
        return self.gates[-1].output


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

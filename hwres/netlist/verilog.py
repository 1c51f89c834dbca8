"""Writes a circuit as Verilog, edited so that another simulator can switch faults on."""

from collections.abc import Iterator, Sequence

from hwres.netlist import circuit as tables
from hwres.netlist.circuit import Circuit, Nets, Ram
from hwres.netlist.effects import Invert, Override

MODULE = "netlist"

_EXPRESSIONS = {
    (1, tables.NOT): "~{}",
    (2, tables.AND): "{} & {}",
    (2, tables.OR): "{} | {}",
    (2, tables.XOR): "{} ^ {}",
    (3, tables.XOR3): "{} ^ {} ^ {}",
    (3, tables.MUX): "{2} ? {1} : {0}",
}


def switch_name(number: int) -> str:
    return f"hwres_fault{number}"


def flip_flop_name(number: int) -> str:
    return f"hwres_q{number}"


def memory_name(number: int) -> str:
    return f"hwres_memory{number}"


def state_names(circuit: Circuit) -> list[str]:
    flip_flops = map(flip_flop_name, range(len(circuit.flip_flops)))
    return [*flip_flops, *map(memory_name, range(len(circuit.memories)))]


def write(circuit: Circuit, clock: str, edits: Sequence[Invert | Override] = (), access: str = "rw") -> str:
    """Each edit acts while the register `switch_name` of its number is high. Their cycles are not used.

    Verilator shows the ports, the state and the switches with that `access`, which is `rw` or `rd`.
    """
    return "\n".join([*_lines(circuit, clock, edits, f"/*verilator public_flat_{access}*/"), ""])


def _lines(circuit: Circuit, clock: str, edits: Sequence[Invert | Override], public: str) -> Iterator[str]:
    ports = [f"input \\{clock} {public}"]
    for direction, named in (("input", circuit.inputs), ("output", circuit.outputs)):
        ports += [f"{direction} [{len(nets) - 1}:0] \\{name} {public}" for name, nets in named.items()]
    yield f"module {MODULE} ({', '.join(ports)});"
    yield "/*verilator tracing_off*/"

    drivers = {tables.LOW: "1'b0", tables.HIGH: "1'b1"}
    for name, nets in circuit.inputs.items():
        drivers |= {net: f"\\{name} [{bit}]" for bit, net in enumerate(nets)}
    drivers |= {gate.output: _function(gate.table, list(map(_net, gate.inputs))) for gate in circuit.gates}
    for number, flip_flop in enumerate(circuit.flip_flops):
        drivers[flip_flop.q] = flip_flop_name(number)
        yield f"reg {flip_flop_name(number)} {public} = 1'b{flip_flop.initial};"
    for number, memory in enumerate(circuit.memories):
        yield f"reg [{memory.width - 1}:0] {memory_name(number)} [0:{memory.words - 1}] {public};"
        for port in memory.reads:
            word, in_range = _word(number, memory, port.address)
            drivers |= {net: f"{in_range} && {word}[{bit}]" for bit, net in enumerate(port.data)}
    yield from (f"wire {_net(net)};" for net in drivers)
    for number, edit in enumerate(edits):
        before = f"hwres_before{number}"
        yield f"reg {switch_name(number)} {public} = 1'b0;"
        yield f"wire {before} = {drivers[edit.net]};"
        if isinstance(edit, Invert):
            drivers[edit.net] = f"{before} ^ {switch_name(number)}"
        else:
            inputs = [before if net == edit.net else _net(net) for net in edit.inputs]
            drivers[edit.net] = f"{switch_name(number)} ? ({_function(edit.table, inputs)}) : {before}"
    yield from (f"assign {_net(net)} = {driver};" for net, driver in drivers.items())
    yield from (f"assign \\{name} = {_joined(nets)};" for name, nets in circuit.outputs.items())

    for number, flip_flop in enumerate(circuit.flip_flops):
        yield f"always @(posedge \\{clock} ) {flip_flop_name(number)} <= {_net(flip_flop.d)};"
    for number, memory in enumerate(circuit.memories):
        yield from _memory_lines(number, memory, clock)

    yield "/*verilator tracing_on*/"
    named_nets = {name: dict(bits) for name, bits in circuit.wires.items()}
    for name, bits in circuit.registers.items():
        named_nets.setdefault(name, {}).update(bits)
    for name in sorted(named_nets.keys() - {clock, *circuit.inputs, *circuit.outputs}):
        nets = tuple(named_nets[name].get(bit, tables.LOW) for bit in range(max(named_nets[name]) + 1))
        yield f"wire [{len(nets) - 1}:0] \\{name} = {_joined(nets)};"
    yield "endmodule"


def _memory_lines(number: int, memory: Ram, clock: str) -> Iterator[str]:
    for word in range(memory.words):
        bits = memory.initial[word * memory.width : (word + 1) * memory.width]
        if any(bits):
            yield f"initial {memory_name(number)}[{word}] = {memory.width}'b{''.join(map(str, bits[::-1]))};"
    yield f"always @(posedge \\{clock} ) begin"
    for port in memory.writes:
        target, in_range = _word(number, memory, port.address)
        for bit, (data, enable) in enumerate(zip(port.data, port.enables, strict=True)):
            yield f"  if ({_net(enable)} && {in_range}) {target}[{bit}] <= {_net(data)};"
    yield "end"


def _word(number: int, memory: Ram, address: Nets) -> tuple[str, str]:
    """The word at an address, and the condition that there is one."""
    word = f"({_joined(address)} - 64'd{memory.first_address})"
    return f"{memory_name(number)}[{word}]", f"{word} < 64'd{memory.words}"


def _net(net: int) -> str:
    return f"hwres_n{net}"


def _joined(nets: Nets) -> str:
    # Verilator limits the number of tokens on a line.
    return "{" + ",\n".join(map(_net, reversed(nets or (tables.LOW,)))) + "}"


def _function(table: int, inputs: Sequence[str]) -> str:
    if expression := _EXPRESSIONS.get((len(inputs), table)):
        return expression.format(*inputs)
    if not inputs:
        return f"1'b{table}"
    return f"1'({1 << len(inputs)}'d{table} >> {{{', '.join(reversed(inputs))}}})"

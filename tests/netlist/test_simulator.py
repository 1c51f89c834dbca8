"""The bit-parallel simulator against a serial one, on seeded random circuits."""

import random

import numpy as np
import pytest

from hwres.errors import BadInput, CheckFailed
from hwres.netlist import circuit as tables
from hwres.netlist.circuit import Circuit, DFlipFlop, LogicGate, Ram, ReadPort, WritePort
from hwres.netlist.effects import Injection, Invert, Override, RamFlip, RamStuck
from hwres.netlist.kernels import NEVER
from hwres.netlist.monitor import Monitor
from hwres.netlist.simulator import FaultSimulator

CYCLES = 24


def random_circuit(rng):
    """Every net depends only on nets with lower numbers."""
    inputs, flip_flops = range(2, 6), range(6, 6 + rng.randint(1, 8))
    nets, gates, shapes = flip_flops.stop, [], []

    def some(count):
        return tuple(rng.randrange(nets) for _ in range(count))

    for _ in range(rng.randint(0, 2)):
        shapes.append((rng.randint(1, 7), rng.randint(1, 3), []))
    for _ in range(25):
        if shapes and rng.random() < 0.12:
            _, width, reads = rng.choice(shapes)
            reads.append(ReadPort(some(rng.randint(0, 3)), tuple(range(nets, nets + width))))
            nets += width
            continue
        count = rng.randint(0, 4)
        special = count == 3 and rng.choice([tables.XOR3, tables.MAJORITY, tables.MUX, 0])
        gates.append(LogicGate(nets, special or rng.getrandbits(1 << count), some(count)))
        nets += 1
    memories = tuple(
        Ram(
            f"m{number}",
            words,
            width,
            bytes(rng.getrandbits(1) for _ in range(words * width)),
            tuple(reads),
            tuple(WritePort(some(3), some(width), some(width)) for _ in range(rng.randint(0, 2))),
            first_address=rng.randint(0, 1),
        )
        for number, (words, width, reads) in enumerate(shapes)
    )
    rng.shuffle(gates)
    stored = tuple(DFlipFlop(q, *some(1), rng.getrandbits(1)) for q in flip_flops)
    outputs = {"y": (nets - 1, nets - 2, *some(1))}
    return Circuit(nets, {"x": tuple(inputs)}, outputs, tuple(gates), stored, memories, {}, {})


def random_injection(rng, circuit):
    start, effects = rng.randrange(CYCLES), []
    stop = rng.choice([CYCLES, rng.randint(start + 1, CYCLES)])
    for net in rng.sample(range(2, circuit.nets), rng.choice([1, 1, 1, 3])):
        cycle, kind = rng.randrange(start, stop), rng.randrange(7)
        if kind < 2 and circuit.memories:
            number = rng.randrange(len(circuit.memories))
            place = number, rng.randrange(circuit.memories[number].words), 0
            effects.append(RamFlip(cycle, *place) if kind else RamStuck(cycle, *place, rng.getrandbits(1)))
        elif kind == 2:
            inputs = tuple(rng.randint(0, earliest(circuit, net)) for _ in range(rng.randint(0, 2)))
            inputs += (net,) * rng.getrandbits(1)
            effects.append(Override(cycle, net, rng.getrandbits(1 << len(inputs)), inputs))
        elif kind == 3:
            effects += [Invert(each, net) for each in {cycle, rng.randrange(start, stop)}]
        else:
            effects.append(Invert(cycle, rng.choice([net, rng.choice(circuit.flip_flops).q])))
    return Injection(tuple(dict.fromkeys(effects)), stop)


def earliest(circuit, net):
    """The highest net that an override of `net` can read without closing a loop."""
    ports = [port.data for memory in circuit.memories for port in memory.reads if net in port.data]
    return (ports[0][0] if ports else net) - 1


def serial(circuit, stimulus, effects, stop):
    """The outputs of each cycle, and the state after each, one net at a time."""
    gates = {gate.output: gate for gate in circuit.gates}
    reads = {
        net: (number, port.address, bit)
        for number, memory in enumerate(circuit.memories)
        for port in memory.reads
        for bit, net in enumerate(port.data)
    }
    held = {each.q: each.initial for each in circuit.flip_flops}
    cells = [list(memory.initial) for memory in circuit.memories]
    outputs, states, values = [], [], []

    def number_on(nets):
        return sum(values[net] << place for place, net in enumerate(nets))

    def cell(number, address, bit):
        memory = circuit.memories[number]
        word = number_on(address) - memory.first_address
        return word * memory.width + bit if 0 <= word < memory.words else None

    for cycle in range(stop):
        on_nets = {}
        for effect in sorted(effects, key=lambda effect: isinstance(effect, RamStuck)):
            if effect.cycle == cycle or (effect.cycle < cycle and isinstance(effect, Override | RamStuck)):
                if isinstance(effect, Invert | Override):
                    on_nets.setdefault(effect.net, []).append(effect)
                    continue
                at = effect.word * circuit.memories[effect.memory].width + effect.bit
                bits = cells[effect.memory]
                bits[at] = effect.value if isinstance(effect, RamStuck) else 1 - bits[at]
        given = {0: 0, 1: 1} | dict(zip(circuit.input_nets, stimulus[cycle].tolist(), strict=True)) | held
        values.clear()
        for net in range(circuit.nets):
            if net in gates:
                values.append(gates[net].table >> number_on(gates[net].inputs) & 1)
            elif net in reads:
                at = cell(*reads[net])
                values.append(0 if at is None else cells[reads[net][0]][at])
            else:
                values.append(given[net])
            for effect in on_nets.get(net, ()):
                inverts = isinstance(effect, Invert)
                values[net] = 1 - values[net] if inverts else effect.table >> number_on(effect.inputs) & 1
        outputs.append([values[net] for net in circuit.output_nets])
        for number, memory in enumerate(circuit.memories):
            for port in memory.writes:
                for bit in range(memory.width):
                    if values[port.enables[bit]] and (at := cell(number, port.address, bit)) is not None:
                        cells[number][at] = values[port.data[bit]]
        held = {each.q: values[each.d] for each in circuit.flip_flops}
        states.append((held, [list(bits) for bits in cells]))
    return np.array(outputs), states


def watching_each_output(circuit):
    monitor = Monitor(circuit)
    for net in circuit.output_nets:
        monitor.flag(monitor.gate(tables.XOR, net, monitor.fault_free(net)))
    return monitor


def example(seed):
    rng = random.Random(seed)
    circuit = random_circuit(rng)
    return rng, circuit, np.random.default_rng(seed).integers(0, 2, (CYCLES, 4), np.uint8)


@pytest.mark.parametrize("seed", range(20))
def test_every_finding_equals_serial_simulation(seed):
    rng, circuit, stimulus = example(seed)
    distinct = [random_injection(rng, circuit) for _ in range(80)]
    sound, sound_states = serial(circuit, stimulus, (), CYCLES)
    first_raised, remains = [], []
    for injection in distinct:
        outputs, states = serial(circuit, stimulus, *injection)
        wrong = outputs != sound[: injection.stop]
        first_raised.append(np.where(wrong.any(axis=0), wrong.argmax(axis=0), NEVER))
        remains.append(injection.is_permanent or states[-1] != sound_states[injection.stop - 1])

    # Many copies overfill the lanes, and a few faults leave gaps to jump.
    for epoch, count in ((1, 2000), (5, 2000), (None, 600), (2, 3)):
        simulator = FaultSimulator(circuit, stimulus, watching_each_output(circuit), epoch)
        assert np.array_equal(simulator.trace, sound)
        chosen = rng.choices(range(len(distinct)), k=count)
        findings = simulator.run([distinct[number] for number in chosen])
        assert np.array_equal(findings.first_raised, np.array(first_raised)[chosen])
        assert np.array_equal(findings.remains, np.array(remains)[chosen])


def test_dropping_a_fault_keeps_the_flag_that_dropped_it():
    rng, circuit, stimulus = example(3)
    injections = [random_injection(rng, circuit) for _ in range(1500)]
    monitor = watching_each_output(circuit)
    whole = FaultSimulator(circuit, stimulus, monitor, epoch=2).run(injections).first_raised
    monitor.done = monitor.raised[0]
    dropped = FaultSimulator(circuit, stimulus, monitor, epoch=2).run(injections).first_raised
    assert np.array_equal(dropped[:, 0], whole[:, 0])
    assert (dropped != NEVER).sum() < (whole != NEVER).sum()


def test_every_truth_table_of_three_inputs_is_computed():
    gates = tuple(LogicGate(5 + table, table, (2, 3, 4)) for table in range(256))
    circuit = Circuit(261, {"x": (2, 3, 4)}, {"y": tuple(range(5, 261))}, gates, (), (), {}, {})
    rows = np.arange(8)[:, None]
    assert np.array_equal(FaultSimulator(circuit, rows >> np.arange(3) & 1).trace, np.arange(256) >> rows & 1)


def test_a_fault_free_lane_that_goes_wrong_stops_the_run():
    _, circuit, stimulus = example(0)
    simulator = FaultSimulator(circuit, stimulus)
    simulator.trace[5, 0] ^= 1
    with pytest.raises(CheckFailed, match="fault-free lane"):
        simulator.run([Injection((Invert(0, 2),), CYCLES)])


def test_an_override_that_closes_a_loop_is_refused():
    gates = (LogicGate(3, tables.NOT, (2,)), LogicGate(4, tables.NOT, (3,)))
    simulator = FaultSimulator(Circuit(5, {"x": (2,)}, {"y": (4,)}, gates, (), (), {}, {}), np.zeros((2, 1)))
    with pytest.raises(BadInput, match="combinational loop"):
        simulator.run([Injection((Override(0, 3, tables.BUFFER, (4,)),), 2)])

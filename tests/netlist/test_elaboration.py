"""The Yosys front end: what it keeps, what it refuses, and that Verilator agrees with the result."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from hwres.errors import BadInput
from hwres.netlist import circuit as tables
from hwres.netlist.effects import Injection, Invert, Override, RamFlip, RamStuck
from hwres.netlist.kernels import NEVER
from hwres.netlist.monitor import Monitor
from hwres.netlist.reference import GateReference, SourceReference
from hwres.netlist.simulator import FaultSimulator
from hwres.netlist.sources import gather
from hwres.netlist.yosys import elaborate

HERE = Path(__file__).parent
CYCLES = 60


def zoo_sources(folder=HERE):
    parameters = ["STEP=3", 'TABLE="zoo.hex"']
    return gather(folder, [folder / "zoo.sv"], "zoo", defines=["INVERT=1'b1"], parameters=parameters)


@pytest.fixture(scope="module")
def zoo():
    return elaborate(zoo_sources(), "clk")


@pytest.fixture(scope="module")
def stimulus(zoo):
    bits = np.random.default_rng(1).integers(0, 2, (CYCLES, len(zoo.circuit.input_nets)), np.uint8)
    bits[:, tables.columns(zoo.circuit.inputs)["rst_n"].start] = np.arange(CYCLES) % 25 != 0
    return bits


def test_every_register_and_memory_is_kept_as_written_under_its_own_name(zoo):
    assert {name: len(bits) for name, bits in zoo.circuit.registers.items()} == {
        **{f"g_copy[{number}].u_register.q": 4 for number in range(3)},
        "state": 2,
        "pair": 3,
        "ascending": 4,
        "long_word": 70,
        "unread": 4,
        "odd.name$": 1,
        "product": 8,
        "chain": 6,
    }
    assert {memory.name: (memory.words, memory.width) for memory in zoo.circuit.memories} == {
        "rising_ram": (8, 4),
        "falling_ram": (8, 4),
        "rom": (4, 4),
        "plane": (2, 8),
    }


def test_every_net_of_the_logic_has_exactly_one_name(zoo):
    circuit = zoo.circuit
    named = [net for bits in (*circuit.wires.values(), *circuit.registers.values()) for net in bits.values()]
    assert len(named) == len(set(named))
    assert {gate.output for gate in circuit.gates} <= set(named)


def assert_agrees(reference, circuit, stimulus, injections):
    monitor = Monitor(circuit)
    for net in circuit.output_nets:
        monitor.flag(monitor.gate(tables.XOR, net, monitor.fault_free(net)))
    simulator = FaultSimulator(circuit, stimulus, monitor)
    findings = simulator.run(injections)
    sound = reference.run(Injection((), CYCLES))
    assert np.array_equal(sound.trace, simulator.trace)
    assert (findings.first_raised != NEVER).any(axis=1).mean() > 0.5
    for injection, raised, remains in zip(injections, findings.first_raised, findings.remains, strict=True):
        run = reference.run(injection)
        wrong = run.trace != sound.trace
        assert np.array_equal(raised, np.where(wrong.any(axis=0), wrong.argmax(axis=0), NEVER)), injection
        assert remains == (injection.is_permanent or run.state != sound.state), injection


def memory_effects(circuit, rng):
    for number, memory in enumerate(circuit.memories):
        for word, bit in np.ndindex(memory.words, memory.width):
            yield RamFlip(int(rng.integers(CYCLES)), number, word, bit)
        yield RamStuck(3, number, 1, 1, number % 2)


def test_a_fault_in_any_stored_bit_does_what_it_does_in_the_source_on_verilator(zoo, stimulus):
    rng = np.random.default_rng(2)
    effects = list(memory_effects(zoo.circuit, rng))
    for bits in zoo.circuit.registers.values():
        effects += [Invert(int(rng.integers(CYCLES)), net) for net in bits.values()]
        effects += [Invert(0, bits[0]), Invert(25, bits[0]), Override(0, bits[0], 0), Override(9, bits[0], 1)]
    reference = SourceReference(zoo_sources(), zoo, "clk", stimulus)
    assert_agrees(reference, zoo.circuit, stimulus, [Injection((each,), CYCLES) for each in effects])


def test_sets_and_stuck_nets_do_what_they_do_in_an_edited_netlist_on_verilator(zoo, stimulus):
    rng = np.random.default_rng(3)
    nets = [net for bits in zoo.circuit.wires.values() for net in bits.values()]
    effects = list(memory_effects(zoo.circuit, rng))[::8]
    for net in rng.choice(nets, 100, replace=False).tolist():
        cycle = int(rng.integers(CYCLES))
        effects += [Invert(cycle, net), Override(cycle, net, cycle % 2)]
    injections = [Injection((each,), CYCLES) for each in effects]
    assert_agrees(GateReference(zoo.circuit, "clk", stimulus, injections), zoo.circuit, stimulus, injections)


def test_the_cache_follows_contents_and_not_places(tmp_path):
    folder = shutil.copytree(HERE, tmp_path / "my design's $HOME", ignore=shutil.ignore_patterns("*.py*"))
    assert zoo_sources(folder) == zoo_sources()
    (folder / "zoo.hex").write_text("1 1 1 1\n")
    (folder / "zoo.svh").write_text("`define CHAIN_RESET 0\n")
    changed = zoo_sources(folder)
    assert {name for name, text in changed.files.items() if text != zoo_sources().files[name]} == {
        "zoo.hex",
        "zoo.svh",
    }
    rom = next(memory for memory in elaborate(changed, "clk").circuit.memories if memory.name == "rom")
    assert rom.initial == bytes([1, 0, 0, 0] * 4)


@pytest.mark.parametrize(
    ("body", "ambiguous"),
    [
        ("reg m [0:3]; always @(posedge clk) if (a) m[{a, b}] <= b; assign y = m[{b, a}];", False),
        ("reg m [0:2]; always @(posedge clk) if (a) m[{a, b}] <= b; assign y = m[{b, a}];", True),
        ("reg r; always @* if (a) r = b; else r = 1'bx; assign y = r;", True),
        ("reg r; always @* if (a) begin if (b) r = 0; else r = 1; end else r = b; assign y = r;", False),
        ("reg r; always @(posedge clk or posedge a) if (a) r <= 0; else r <= b; assign y = r;", False),
        (
            "reg r; wire c = a&b; always @(posedge clk, posedge c) if (c) r<=0; else r<=b; assign y=r;",
            True,
        ),
    ],
)
def test_a_design_on_which_simulators_may_differ_is_marked(tmp_path, body, ambiguous):
    assert elaborated(tmp_path, body).ambiguous == ambiguous


def test_a_case_statement_is_logic_and_not_a_memory(tmp_path):
    items = " ".join(f"{row}: r <= {row * 7 % 16};" for row in range(16))
    body = f"reg [3:0] r = 1; always @(posedge clk) case (r) {items} endcase assign y = r[1];"
    circuit = elaborated(tmp_path, body).circuit
    assert circuit.memories == ()
    assert FaultSimulator(circuit, np.zeros((4, 2))).trace.ravel().tolist() == [0, 1, 0, 1]


def elaborated(folder, body):
    source = folder / "top $1.v"
    source.write_text(f"module top (input clk, a, b, output y);\n{body}\nendmodule\n")
    return elaborate(gather(folder, [source], "top"), "clk")


REFUSED = {
    "assign y = a +;": r"top \$1\.v:2: ERROR: expected expression",
    "absent u (a, y);": "unknown module 'absent'",
    "reg held; always @* if (a) held = b; assign y = held;": "held is a latch",
    "wire ring = !(ring & a); assign y = ring;": "ring is in a combinational loop",
    "reg r; always @(posedge b) r <= a; assign y = r;": "r is clocked by b and not by clk",
    "wire gated = clk & b; reg r; always @(posedge gated) r <= a; assign y = r;": "r is clocked by gated",
    "reg r, f; always @(posedge clk) r <= a; always @(negedge clk) f <= r; assign y = f;": "f is .* falling",
    "assign y = a & clk;": "clk is used as data by y",
    "assign y = a ? b : 1'bz;": "y is a tri-state",
    "assign y = a; assign y = b;": "y has more than one driver",
    "reg [63:0] big [0:99999999]; assign y = big[a][b];": "the largest is big",
    "box u_box (a, y); endmodule (* blackbox *) module box (input a, output y);": "u_box, a black box",
}


@pytest.mark.parametrize(("body", "message"), REFUSED.items())
def test_what_cannot_be_simulated_is_refused_by_name(tmp_path, body, message):
    with pytest.raises(BadInput, match=message) as error:
        elaborated(tmp_path, body)
    assert "\n" not in str(error.value)

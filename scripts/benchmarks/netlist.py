"""The netlist simulator, against Verilator on the same Verilog."""

import os
import platform
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import loky
import numpy as np

from hwres.campaign.design.description import UserDesign, load_design
from hwres.campaign.design.lowering import DesignLowering
from hwres.campaign.design.worker import DesignWorker
from hwres.campaign.options import Options
from hwres.netlist.circuit import columns
from hwres.netlist.effects import Injection, Override
from hwres.netlist.reference import SourceReference
from hwres.netlist.simulator import FaultSimulator
from hwres.netlist.sources import gather
from hwres.netlist.vectors import LANES
from hwres.netlist.yosys import elaborate
from hwres.toolchain.rtl import Rtl
from scripts.timing import Comparison, side_by_side

PAGE = "designs"
EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "filter" / "design.toml"
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+bmi,+bmi2,+popcnt"}
LANE_CYCLES = 5_000
VERILATOR_CYCLES = 200_000  # enough to hide the start of its process
RECORDINGS = 100  # the example's recording is repeated so often
FAULTS = 10_000
SERIAL_FAULTS = 10


def compare() -> Iterator[Comparison]:
    cases = {
        "A fault and cycle in the example": (_lane_seconds, _verilator_seconds, _example),
        "A fault and cycle in `hwres_top`": (_lane_seconds, _verilator_seconds, _hwres_top),
        "An SEU in a campaign on the example": (_campaign_seconds, _serial_seconds, _example),
    }
    for case, (ours, theirs, make) in cases.items():
        design = make()
        note = f"{len(design.circuit.gates):,} gates, {len(design.circuit.flip_flops):,} flip-flops"
        rival = theirs(design)
        yield Comparison(case, ours(design), "Verilator", rival, at_least=2, note=note)
        if platform.machine() == "x86_64":
            with loky.ProcessPoolExecutor(1, env=os.environ | AVX2) as process:
                seconds = process.submit(ours, design).result()
            yield Comparison("The same with AVX2 alone", seconds, "Verilator", rival, at_least=2)


def _example() -> UserDesign:
    design = load_design(EXAMPLE)
    return _with_stimulus(design, np.tile(design.stimulus, (RECORDINGS, 1)))


def _hwres_top() -> UserDesign:
    """Random bits on the UART, after a reset."""
    rtl = Rtl.find()
    sources = gather(rtl.folder, rtl.sources, "hwres_top", [rtl.folder])
    inputs = elaborate(sources, "clk_i").circuit.inputs
    cycles = np.arange(LANE_CYCLES)
    divisor = 4
    line = np.random.default_rng(0).integers(0, 2, LANE_CYCLES)[cycles // divisor]
    values = {"rst_i": cycles < 4, "divisor_i": np.full(LANE_CYCLES, divisor), "rx_i": line}
    bits = [values[name][:, None] >> np.arange(len(nets)) & 1 for name, nets in inputs.items()]
    design = UserDesign(sources, "clk_i", ("tx_o",), None, (), 0, 0, {})
    return _with_stimulus(design, np.hstack(bits))


def _with_stimulus(design: UserDesign, stimulus: np.ndarray) -> UserDesign:
    places = columns(design.circuit.inputs)
    inputs = {name: np.packbits(stimulus[:, place]).tobytes() for name, place in places.items()}
    return replace(design, cycles=len(stimulus), inputs=inputs)


def _lane_seconds(design: UserDesign) -> float:
    """With a stuck flip-flop in every lane, so that no fault is dropped."""
    circuit = design.circuit
    simulator = FaultSimulator(circuit, design.stimulus[:LANE_CYCLES])
    nets = np.random.default_rng(0).choice([each.q for each in circuit.flip_flops], LANES - 1).tolist()
    injections = [Injection((Override(0, net, lane % 2),), LANE_CYCLES) for lane, net in enumerate(nets)]
    return side_by_side(partial(simulator.run, injections), rounds=3)[0] / len(injections) / LANE_CYCLES


def _verilator_seconds(design: UserDesign) -> float:
    stimulus = np.resize(design.stimulus, (VERILATOR_CYCLES, design.stimulus.shape[1]))
    reference = SourceReference(design.sources, design.elaboration, design.clock, stimulus)
    return (
        side_by_side(partial(reference.run, Injection((), VERILATOR_CYCLES)), rounds=3)[0] / VERILATOR_CYCLES
    )


def _campaign_seconds(design: UserDesign) -> float:
    worker = DesignWorker(design, Options(faults=FAULTS))
    return side_by_side(partial(worker.run, (0, np.arange(FAULTS))), rounds=3)[0] / FAULTS


def _serial_seconds(design: UserDesign) -> float:
    faults = DesignWorker(design, Options()).population.draw(np.arange(SERIAL_FAULTS)).faults
    injections = list(map(DesignLowering(design, None, 0).injection, faults))
    reference = SourceReference(design.sources, design.elaboration, design.clock, design.stimulus)
    return side_by_side(lambda: list(map(reference.run, injections)), rounds=3)[0] / SERIAL_FAULTS

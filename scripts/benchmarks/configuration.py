"""Configuration upsets, against Verilator on the same netlist."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

import hwres
from hwres.boards.bitstream import BuiltBoard
from hwres.campaign.configuration.worker import DEFAULT_WINDOW, ConfigurationWorker
from hwres.campaign.options import Options
from hwres.campaign.workload import Workload
from hwres.data.tasks import task
from hwres.model.model import Model
from hwres.netlist.builder import without_copies
from hwres.netlist.effects import Injection
from hwres.netlist.reference import GateReference
from hwres.toolchain.rtl import Rtl
from scripts.timing import Comparison, side_by_side

PAGE = "configuration"
BOARD = "icebreaker"
UPSETS = 8_000


@cache
def reference_model() -> Model:
    return hwres.train(*task("henon"))


@cache
def reference_worker() -> ConfigurationWorker:
    model = reference_model()
    built = BuiltBoard(BOARD)
    codes = np.array(model.encode(task("henon")[0])[0], np.int32)
    workload = Workload(model, codes, built.bitstream.hardware, Rtl.find(), DEFAULT_WINDOW)
    options = Options(kinds=("config",), assume=("0-and",))
    return ConfigurationWorker(workload, built.bitstream, built.register_wires(), options)


def compare() -> Iterator[Comparison]:
    """Only the window's cycles count, though hwres also waits out the upsets that hang."""
    worker = reference_worker()
    bench = worker.bench
    circuit = without_copies(bench.loaded(bench.fabric.circuit()))
    # -Os is Verilator's own default. The compilation takes about a minute, and is cached.
    verilator = GateReference(circuit, "clk", bench.stimulus(bench.cycles)[:, None], (), optimisation="-Os")
    # A run of one cycle gives the time that Verilator's process takes to start and to stop.
    whole, overhead = side_by_side(
        *(partial(verilator.run, Injection((), cycles)) for cycles in (bench.cycles, 1)), rounds=5
    )
    worker.verdicts([0], worker.options.assume)  # loads the compiled kernels
    [ours] = side_by_side(partial(worker.run, (0, np.arange(UPSETS))), rounds=1, warm_up=False)
    note = f"{len(circuit.gates):,} gates, {len(circuit.flip_flops):,} flip-flops, {bench.cycles:,} cycles"
    yield Comparison(
        "An upset and cycle",
        ours / UPSETS / bench.cycles,
        "Verilator",
        (whole - overhead) / bench.cycles,
        at_least=100,
        note=note,
    )

"""Fault campaigns: seconds for one fault, on 100 neurons and 3,000 steps with a window of 256."""

import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import loky
import numpy as np

import hwres
from hwres.campaign.engines import RtlEngine
from hwres.campaign.interface import Method
from hwres.campaign.options import Options
from hwres.campaign.runner import workload_for
from hwres.campaign.workers import PART_FOR_LANES, Worker
from hwres.data.tasks import task
from hwres.faults.spec import parse
from hwres.protocol.table import PROTECTIONS
from hwres.toolchain.rtl import Rtl
from scripts.benchmarks.netlist import AVX2
from scripts.timing import Comparison, side_by_side

# A few faults cost a hundred times the rest under `auto`, so it needs many for a fair mean.
FAULTS = {"auto": 2048, "rtl": 64, "model": 4096}
# The time of `restart` grows with a fault's step, so its few faults are spread evenly over the steps.
RESTART_FAULTS = 4


def compare() -> Iterator[Comparison]:
    for protection in PROTECTIONS:
        restart = None
        for engine in FAULTS if protection == "detect" else ("auto",):
            worker = _worker(Options(protection=protection, engine=engine, faults=FAULTS[engine]))
            seconds = _seconds(worker)
            note = f"{worker.simulation.simulated / FAULTS[engine]:,.0f} simulated cycles"
            restart = restart or _restart_seconds(worker)
            target = {"detect": 500}.get(protection, 100) if engine == "auto" else None
            yield Comparison(
                f"Flips, `{engine}` at `{protection}`", seconds, "`restart`", restart, target, note=note
            )

    with TemporaryDirectory() as scratch, loky.ProcessPoolExecutor(1, env=os.environ | AVX2) as narrow:
        for case, options in {
            "Flips on changed RTL, at `detect`": Options(rtl=_changed_rtl(Path(scratch))),
            "Stuck bits, at `detect`": Options(kinds=("stuck0", "stuck1")),
        }.items():
            worker = _worker(replace(options, faults=PART_FOR_LANES))
            seconds = _lane_seconds(worker)
            restart = _restart_seconds(worker)
            yield Comparison(case, seconds, "`restart`", restart, at_least=100, note="one part")
            if platform.machine() == "x86_64":
                seconds = narrow.submit(
                    _lane_seconds_elsewhere, replace(options, faults=PART_FOR_LANES // 2)
                ).result()
                yield Comparison(
                    "The same with AVX2 alone", seconds, "`restart`", restart, note="half a part"
                )


@cache
def _job():
    u, y = task("henon", 3000)
    model = hwres.train(u[:1500], y[:1500])
    return model, model.encode(u)[0]


def _changed_rtl(folder: Path) -> Path:
    copy = shutil.copytree(Rtl.find().folder, folder / "rtl")
    with (copy / "soc" / "hwres_top.sv").open("a") as source:
        source.write("// Changed.\n")
    return copy


def _worker(options: Options) -> Worker:
    return Worker(workload_for(*_job(), options), options)


def _seconds(worker: Worker) -> float:
    (ids,) = worker.population.parts(worker.options.faults)
    (total,) = side_by_side(partial(worker.run, (0, ids)), rounds=1, warm_up=False)
    return total / len(ids)


def _lane_seconds(worker: Worker) -> float:
    """Without the time to elaborate the design and to compile its gates, which are cached."""
    lanes = worker.engine.lanes
    lanes.compiles_after = 0
    lanes.run([parse("flip:u_rx.u_shift.a_q:0@0+1")])
    worker.engine.run([parse("flip:w:0.0:0@0")])
    return _seconds(worker)


def _lane_seconds_elsewhere(options: Options) -> float:
    return _lane_seconds(_worker(options))


def _restart_seconds(worker: Worker) -> float:
    faults = sorted(
        worker.population.draw(np.arange(worker.options.faults)).faults, key=lambda fault: fault.step
    )
    stride = len(faults) // RESTART_FAULTS
    restart = RtlEngine(worker.simulation, Method.RESTART)
    (total,) = side_by_side(partial(restart.run, faults[stride // 2 :: stride]), rounds=1, warm_up=False)
    return total / RESTART_FAULTS

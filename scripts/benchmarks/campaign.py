"""Fault campaigns: seconds for one flip, on 100 neurons and 3,000 steps with a window of 256."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import hwres
from hwres.campaign.options import Options
from hwres.campaign.runner import workload_for
from hwres.campaign.workers import Worker
from hwres.data.tasks import task
from hwres.protocol.table import PROTECTIONS
from scripts.timing import Comparison, side_by_side

# A few faults cost a hundred times the rest under `auto`, so it needs many for a fair mean.
FAULTS = {"auto": 2048, "restart": 12, "rtl": 128, "model": 4096}


def compare() -> Iterator[Comparison]:
    u, y = task("henon", 3000)
    model = hwres.train(u[:1500], y[:1500])
    for protection in PROTECTIONS:
        seconds, cycles = {}, {}
        for engine in FAULTS if protection == "detect" else ("auto", "restart"):
            options = Options(protection=protection, engine=engine, faults=FAULTS[engine])
            worker = Worker(workload_for(model, model.encode(u)[0], options), options)
            ids = np.concatenate(list(worker.population.parts(FAULTS[engine])))
            (total,) = side_by_side(partial(worker.run, (0, ids)), rounds=1, warm_up=False)
            seconds[engine], cycles[engine] = total / len(ids), worker.simulation.simulated / len(ids)
        for engine in (engine for engine in seconds if engine != "restart"):
            yield Comparison(
                f"`{engine}` at `{protection}`",
                seconds[engine],
                "`restart`",
                seconds["restart"],
                at_least=100 if engine == "auto" else None,
                note=f"{cycles[engine]:,.0f} simulated cycles against {cycles['restart']:,.0f}",
            )

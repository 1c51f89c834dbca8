"""Runs a campaign's parts in this process, on the local cores, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import loky
import numpy as np
import pyarrow as pa

from hwres.arrays import Wide
from hwres.campaign.engines import AuditedEngine, Engine, RtlEngine
from hwres.campaign.golden_engines import AutoEngine, ModelEngine
from hwres.campaign.interface import Method
from hwres.campaign.options import Options
from hwres.campaign.population import Population
from hwres.campaign.simulation import Simulation
from hwres.campaign.workload import Workload
from hwres.device.device import Device
from hwres.errors import BadInput, CheckFailed
from hwres.extras import require
from hwres.records.results import SCHEMA, to_table
from hwres.toolchain.rtl import Rtl

Part = tuple[int, Wide]  # its number and its ids
PartResult = tuple[int, pa.Table]
# Seconds that another process takes to get ready. A campaign that will be over by then starts none.
_STARTUP_SECONDS = 5.0


class Worker:
    """Turns ids into rows of results."""

    def __init__(
        self, workload: Workload, options: Options, device: Device | None = None, across_copies: bool = True
    ) -> None:
        self.options = options
        self.simulation = Simulation(workload)
        self.population = Population(self.simulation, options, across_copies)
        self.engine = self._engine(device)
        # Arrow imports some modules on first use, which should not count as time spent injecting.
        to_table(dict.fromkeys(SCHEMA.names, ()))

    def run(self, part: Part) -> PartResult:
        number, ids = part
        drawn = self.population.draw(ids)
        steps = np.array(drawn.columns["step"])
        verdicts = self.engine.run(drawn.faults).verdicts(steps, self.engine.workload, self.options.tolerance)
        return number, to_table(drawn.columns | verdicts)

    def _engine(self, device: Device | None) -> Engine:
        simulation = self.simulation
        options = self.options
        if device:
            from hwres.campaign.on_device import DeviceEngine

            return DeviceEngine(simulation, device)
        if options.runs_on == "cocotb":
            from hwres.campaign.in_cocotb import CocotbEngine

            return CocotbEngine(simulation, options.simulator, options.bench)
        if options.runs_on == "restart":
            return RtlEngine(simulation, Method.RESTART)
        is_stock = simulation.workload.is_stock
        if not (is_stock or options.trust_rtl):
            return RtlEngine(simulation, Method.EQUAL)
        # The golden model alone would say nothing of changed RTL.
        if options.runs_on == "model" and is_stock:
            return ModelEngine(simulation)
        engine = (
            RtlEngine(simulation, Method.CONVERGE) if options.runs_on == "rtl" else AutoEngine(simulation)
        )
        return engine if is_stock else AuditedEngine(engine)


@dataclass(frozen=True, eq=False)
class Job:
    """What another process needs to make its own Worker. `key` tells campaigns apart."""

    key: str
    workload: Workload
    options: Options
    across_copies: bool


_local = threading.local()


def _run_part(job: Job, part: Part) -> PartResult:
    """A thread keeps the Worker of the campaign that it last served."""
    if getattr(_local, "key", None) != job.key:
        _local.key = _local.worker = None
        # Another machine has hwres's own sources in another place.
        workload = replace(job.workload, rtl=Rtl.find(job.options.rtl))
        _local.worker = Worker(workload, job.options, across_copies=job.across_copies)
        _local.key = job.key
    worker: Worker = _local.worker
    return worker.run(part)


def on_cores(
    worker: Worker, job: Job, parts: Iterator[Part], count: int
) -> Generator[PartResult, None, None]:
    """Runs about `count` parts in this process, and in one more for each other core."""
    options = job.options
    others = 0 if options.runs_on == "device" else (options.jobs or loky.cpu_count()) - 1
    if not (others and options.jobs):
        # Work alone until the pace shows that more processes would repay their start.
        for done, part in enumerate(parts, 1):
            began = time.perf_counter()
            yield worker.run(part)
            if others and (time.perf_counter() - began) * (count - done) > _STARTUP_SECONDS:
                break
        else:
            return
    # Unlike multiprocessing, loky does not run the caller's script again in each worker.
    pool = loky.ProcessPoolExecutor(others, initializer=_follow_parent, initargs=(os.getpid(),))
    try:
        yield from _spread(pool, job, parts, lambda: 2 * others, worker)
    except BrokenProcessPool:
        raise CheckFailed("a worker process died; the same command resumes the campaign") from None
    finally:
        pool.shutdown(kill_workers=True)


def on_cluster(client: Any, job: Job, parts: Iterator[Part]) -> Generator[PartResult, None, None]:
    """Dask runs a dead worker's parts again elsewhere."""
    executor = client.get_executor(pure=False)
    try:
        yield from _spread(executor, job, parts, lambda: 2 * max(1, sum(client.nthreads().values())))
    except (require("distributed", "cluster").KilledWorker, CancelledError, OSError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise CheckFailed(f"the cluster gave up ({cause}); the same command resumes the campaign") from None
    finally:
        executor.shutdown(wait=False)


@contextmanager
def cluster(scheduler: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at that address, or None."""
    if scheduler is None:
        yield None
        return
    try:
        client = require("distributed", "cluster").Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"no Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client


def _spread(
    executor: Executor, job: Job, parts: Iterator[Part], room: Callable[[], int], own: Worker | None = None
) -> Iterator[PartResult]:
    """Results as they come. At most `room()` parts are submitted at once, which keeps memory flat.

    With `own`, this process runs parts too while it waits.
    """
    running: set[Future[PartResult]] = set()
    while True:
        for submitted in islice(parts, max(0, room() - len(running))):
            running.add(executor.submit(_run_part, job, submitted))
        if not running:
            return
        part = next(parts, None) if own else None
        if own and part:
            yield own.run(part)
        done, running = wait(running, timeout=0 if part else None, return_when=FIRST_COMPLETED)
        for future in done:
            yield future.result()


def _follow_parent(parent: int) -> None:
    """Leave interruptions to the parent, and do not outlive it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()

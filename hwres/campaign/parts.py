"""Runs a campaign's parts in this process, on the local cores, or on a Dask cluster."""

import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import loky
import pyarrow as pa

from hwres.arrays import Wide
from hwres.campaign.options import Options
from hwres.campaign.sampling import Sampler
from hwres.errors import BadInput, CheckFailed
from hwres.extras import require
from hwres.records.results import SCHEMA, Folder, Manifest, to_table

Part = tuple[int, Wide]  # its number and its ids
PartResult = tuple[int, pa.Table]
# Seconds that another process takes to get ready. A campaign that will be over by then starts none.
_STARTUP_SECONDS = 5.0


class PartRunner(ABC):
    """Turns ids into rows of results, for one design."""

    def __init__(self, options: Options, population: Sampler) -> None:
        self.options = options
        self.population = population
        # Arrow imports some modules on first use, which should not count as time spent injecting.
        to_table(dict.fromkeys(SCHEMA.names, ()))

    @abstractmethod
    def run(self, part: Part) -> PartResult: ...

    @abstractmethod
    def describe(self, settings: dict[str, Any], command: str) -> Manifest:
        """The manifest of a new campaign."""

    @abstractmethod
    def store(self, folder: Folder, manifest: Manifest) -> None:
        """Write what a replay needs."""

    def check(self, table: pa.Table, manifest: Manifest) -> Manifest:
        """Raise CheckFailed if a part's results are wrong. Return the manifest to store with them."""
        return manifest


@dataclass(frozen=True, eq=False)
class Job:
    """How another process makes its own PartRunner. `key` tells campaigns apart."""

    key: str
    make: Callable[[], PartRunner]


_local = threading.local()


def _run_part(job: Job, part: Part) -> PartResult:
    """A thread keeps the PartRunner of the campaign that it last served."""
    if getattr(_local, "key", None) != job.key:
        _local.key = _local.worker = None
        _local.worker = job.make()
        _local.key = job.key
    worker: PartRunner = _local.worker
    return worker.run(part)


def on_cores(
    worker: PartRunner, job: Job, parts: Iterator[Part], count: int
) -> Generator[PartResult, None, None]:
    """Runs about `count` parts in this process, and in one more for each other core."""
    options = worker.options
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
    executor: Executor,
    job: Job,
    parts: Iterator[Part],
    room: Callable[[], int],
    own: PartRunner | None = None,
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

"""Whole commands with warm caches, start-up included, on a small input and on a large one."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hwres.data.tasks import task
from scripts.timing import Comparison

ROWS = {"small.csv": 2_000, "medium.csv": 100_000, "large.csv": 1_000_000}
# A command on its smallest input, then the ways in which it is grown.
COMMANDS = (
    ("train small.csv -o m.npz", "train medium.csv -o x.npz", "train large.csv -o x.npz"),
    ("train small.csv -o x.npz --neurons 250", "train small.csv -o big.npz --neurons 1000"),
    ("train small.csv -o x.npz --tune",),
    (
        "run m.npz small.csv --device model -o p.csv",
        "run m.npz medium.csv --device model -o p.csv",
        "run m.npz large.csv --device model -o p.csv",
        "run big.npz small.csv --device model -o p.csv",
    ),
    ("run m.npz small.csv -o p.csv --report r.html",),
    ("demo",),
    ("study small.csv --report s.html",),
    ("export m.npz -o c --format c", "export big.npz -o cb --format c"),
    ("campaign m.npz small.csv -o f1 --jobs 1 --faults 1000", "campaign m.npz small.csv -o f2 --jobs 1"),
    ("replay f1 7",),
    ("forecast f1 --target max_error", "forecast f2 --target max_error"),
    ("doctor",),
)
# A child inherits its parent's peak memory, so a small process stands in between.
METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(folder: str, *arguments: str) -> tuple[float, int]:
    """Seconds, and the peak memory in MB."""
    done = subprocess.run(
        [sys.executable, "-c", METER, *arguments], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    seconds, peak = done.stdout.split()
    return float(seconds), int(peak) >> (20 if sys.platform == "darwin" else 10)


def compare() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        series = np.ravel(task("mso", max(ROWS.values()), seed=11)[0])
        for name, rows in ROWS.items():
            np.savetxt(Path(folder, name), series[:rows], "%.6f", header="level", comments="")
        timed(folder, "-m", "hwres", "demo")  # fills the caches
        floor = min(timed(folder, "-c", "import numba")[0] for _ in range(3))
        for smallest, *grown in COMMANDS:
            base, peak = timed(folder, "-m", "hwres", *smallest.split())
            yield Comparison(f"`{smallest}`", base, "`import numba`", floor, note=f"{peak} MB")
            for command in grown:
                seconds, peak = timed(folder, "-m", "hwres", *command.split())
                yield Comparison(f"`{command}`", seconds, "the small case", base, note=f"{peak} MB")

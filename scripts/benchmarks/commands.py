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
        "run m.npz large.csv --device model --report r.html",
    ),
    ("run m.npz - --device model <small.csv", "run m.npz - --device model <medium.csv"),
    ("run m.npz small.csv -o p.csv --report r.html",),
    ("demo",),
    ("verify --device sim",),
    ("study small.csv --report s.html",),
    ("export m.npz -o c --format c", "export big.npz -o cb --format c"),
    ("export m.npz -o v --format verilog", "export big.npz -o vb --format verilog"),
    ("campaign m.npz small.csv -o f1 --jobs 1 --faults 1000",),
    ("replay f1 7",),
    ("forecast f1 --target max_error",),
    ("fleet plan small.toml -o p1",),
    ("fleet run p1 --fail n0@1500 --out rows.csv",),
    ("beam m.npz small.csv --flux 1e4 --sigma-ff 1e-14 --sigma-ram 1e-14 --upsets 100",),
    ("doctor",),
)
# These compile something, which the first run leaves in the cache.
WARMED = ("demo", "verify", "replay")
NODES = 3
# A child inherits its parent's peak memory, so a small process stands in between.
METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(folder: str, *arguments: str) -> tuple[float, int]:
    """Seconds, and the peak memory in MB. A last argument `<FILE` is standard input."""
    piped = Path(folder, arguments[-1][1:]).read_text() if arguments[-1][0] == "<" else ""
    command = [sys.executable, "-c", METER, *(arguments[:-1] if piped else arguments)]
    done = subprocess.run(command, cwd=folder, input=piped, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seconds, peak = done.stdout.split()
    return float(seconds), int(peak) >> (20 if sys.platform == "darwin" else 10)


def hwres_timed(folder: str, command: str) -> tuple[float, int]:
    words = command.split()
    return [timed(folder, "-m", "hwres", *words) for _ in range(1 + (words[0] in WARMED))][-1]


def write_inputs(folder: str) -> None:
    series = np.ravel(task("mso", max(ROWS.values()), seed=11)[0])
    for name, rows in ROWS.items():
        np.savetxt(Path(folder, name), series[:rows], "%.6f", header="level", comments="")
    nodes = (f'[[node]]\nname = "n{at}"\ndata = "small.csv"\ndevice = "model"\n' for at in range(NODES))
    Path(folder, "small.toml").write_text("".join(nodes))


def compare() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(folder)
        hwres_timed(folder, "train small.csv -o x.npz --tune")  # compiles the kernels
        floor = min(timed(folder, "-c", "import numba")[0] for _ in range(3))
        for smallest, *grown in COMMANDS:
            base, peak = hwres_timed(folder, smallest)
            yield Comparison(f"`{smallest}`", base, "`import numba`", floor, note=f"{peak} MB")
            for command in grown:
                seconds, peak = hwres_timed(folder, command)
                yield Comparison(f"`{command}`", seconds, "the small case", base, note=f"{peak} MB")

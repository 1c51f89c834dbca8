"""The first release, as the rival of `sim`. It needs a checkout with its history, or $HWRES_RELEASE."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from hwres.toolchain.cache import cached_build
from scripts.common import Skipped

RELEASE = "8880519"
ROOT = Path(__file__).resolve().parents[2]

# Uses only what both releases document. The first rows load the model and fill every cache.
_TIMER = """
import sys, time
import hwres
from hwres.data.tasks import task
steps = int(sys.argv[1])
u, y = task("mackey-glass", 1500 + steps, seed=3)
controller = hwres.Controller(hwres.connect("sim"), hwres.train(u[:1500], y[:1500]))
controller.run(u[:1500])
began = time.perf_counter()
assert controller.run(u[1500:]).checked.all()
print(time.perf_counter() - began)
"""


def release_folder() -> Path:
    if named := os.environ.get("HWRES_RELEASE"):
        return Path(named)

    def unpack(folder: Path) -> None:
        done = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
        if done.returncode:
            raise Skipped(f"git has no commit {RELEASE}, and HWRES_RELEASE does not name a checkout of it")
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
            archive.extractall(folder, filter="data")

    return cached_build("release", [RELEASE], unpack)


def sim_seconds(checkout: Path, steps: int) -> float:
    """What `Controller.run` of that checkout takes on `sim`, with every state checked."""
    command = [sys.executable, "-P", "-c", _TIMER, str(steps)]
    return float(subprocess.check_output(command, env={**os.environ, "PYTHONPATH": str(checkout)}))

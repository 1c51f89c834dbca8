"""Latency of one live sample on `sim`, with and without a repair, against a sample that needs none."""

import time
from collections.abc import Iterator
from statistics import median

import hwres
from hwres.data.tasks import task
from hwres.faults.device import FaultyDevice
from hwres.protocol.hardware import Hardware
from scripts.benchmarks._loop import Tap
from scripts.timing import Comparison

CASES = {
    "no fault": (None, "auto"),
    "state flip, retried": ("flip:state:17:14", "auto"),
    "weight flip, rewritten": ("flip:win:17:13", "auto"),
    "dead neuron, moved": ("crash:neuron:17", "auto"),
    "dead neuron, pruned and retrained": ("crash:neuron:17", "prune"),
    "stuck lane, laid out again": ("stuck1:lane:2:22", "auto"),
}
_FAULT_STEP = 200


def sample(
    model: hwres.Model, rows: list[float], fault: str | None, recovery: str, protection: str
) -> tuple[float, int]:
    """Seconds and link bytes for the sample that meets the fault."""
    tap = Tap(Hardware(protection=protection))
    device = FaultyDevice(tap)
    device.inject("flip:state:0:0@0")  # so that arming the injector is not counted
    if fault:
        device.inject(f"{fault}@{_FAULT_STEP}")
    controller = hwres.Controller(device, model, recovery=recovery)
    controller.run(rows[:_FAULT_STEP])
    before, began = tap.carried, time.perf_counter()
    result = controller.step(rows[_FAULT_STEP])
    seconds = time.perf_counter() - began
    assert result.valid.all()
    assert bool(result.events) == bool(fault)
    return seconds, tap.carried - before


def compare() -> Iterator[Comparison]:
    u, y = task("henon", 1500)
    model, plain = hwres.train(u, y), 0.0
    cases = [(name, *case, "detect") for name, case in CASES.items()]
    cases[1:1] = [("no fault", None, "auto", protection) for protection in ("none", "correct")]
    for name, fault, recovery, protection in cases:
        runs = [sample(model, u.ravel().tolist(), fault, recovery, protection) for _ in range(3)]
        seconds, size = median(run[0] for run in runs), runs[0][1]
        plain = plain or seconds
        note = f"{size:,} bytes"
        yield Comparison(f"{name}, `{protection}`", seconds, "no fault", plain, note=note)

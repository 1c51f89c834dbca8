"""The demonstration: one series run healthy, with ten broken neurons, and with those found and pruned."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hwres.arrays import Floats
from hwres.control.controller import Controller, Result
from hwres.data.tasks import task
from hwres.faults.device import FaultyDevice
from hwres.faults.spec import Fault, parse
from hwres.model.metrics import nrmse
from hwres.training.train import train

TASK = "henon"
STEPS = 3000
NEURONS = 100
_FIRST_FAULT_STEP = 500  # counted from the first test row
_STEPS_BETWEEN_FAULTS = 30
_PERMANENT_FAULTS = (
    "stuck1:state:{}:3",
    "crash:neuron:{}",
    "low:neuron:{}",
    "stuck0:state:{}:6",
    "byzantine:neuron:{}",
    "high:neuron:{}",
    "stuck1:state:{}:9",
    "crash:neuron:{}",
    "byzantine:neuron:{}",
    "low:neuron:{}",
)
# The recovery mode of each run.
RUNS = {"healthy": "auto", "faulty": "none", "recovered": "prune"}


@dataclass(frozen=True)
class Demo:
    target: Floats
    faults: list[Fault]
    broken: list[int]
    flipped: int  # the neuron that has an SEU, and so must not be pruned
    results: dict[str, Result]  # by the names in RUNS

    @property
    def nrmse(self) -> dict[str, float]:
        """Each run's error on the same rows, which are those after the last fault."""
        after = slice(self.faults[-1].step + 1, None)
        return {
            name: nrmse(each.predictions[after], self.target[after]) for name, each in self.results.items()
        }


def demonstrate(open_device: Callable[[], FaultyDevice], seed: int, done: Callable[[], None]) -> Demo:
    """`done` is called after training and after each run."""
    u, y = task(TASK, STEPS, seed)
    half = STEPS // 2
    model = train(u[:half], y[:half], neurons=NEURONS, seed=seed)
    done()
    *broken, flipped = (
        np.random.default_rng(seed).choice(NEURONS, len(_PERMANENT_FAULTS) + 1, replace=False).tolist()
    )
    specs = [spec.format(neuron) for spec, neuron in zip(_PERMANENT_FAULTS, broken, strict=True)]
    specs.insert(len(specs) // 2, f"flip:state:{flipped}:14")
    faults = [
        parse(f"{spec}@{_FIRST_FAULT_STEP + _STEPS_BETWEEN_FAULTS * number}")
        for number, spec in enumerate(specs)
    ]
    results = {}
    for name, recovery in RUNS.items():
        with open_device() as device:
            for fault in faults if name != "healthy" else ():
                device.inject(fault)
            results[name] = Controller(device, model, recovery=recovery).run(u[half:], states=True)
        done()
    return Demo(y[half:], faults, sorted(broken), flipped, results)

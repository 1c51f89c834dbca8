"""One small model, and its compiled design at each protection level."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import hwres
from hwres.campaign.options import Options
from hwres.campaign.runner import workload_for
from hwres.campaign.simulation import Simulation
from hwres.data.tasks import task

SMALL = ("--steps", 36, "--window", 6, "--protection", "none")


def results(folder):
    return pd.read_parquet(folder / "results")


@pytest.fixture
def campaign(cli, model_file, tmp_path):
    """Runs `hwres campaign` on the small model, with more options."""
    return lambda *options, out="out": cli(
        "campaign", model_file, "henon", "-o", tmp_path / out, *SMALL, *options
    )


@pytest.fixture(scope="session")
def small_model():
    u, y = task("henon", 600)
    return hwres.train(u, y, neurons=12, density=0.3, washout=10)


@pytest.fixture(scope="session")
def small_codes(small_model):
    return small_model.encode(task("henon", 600)[0])[0][:36]


@pytest.fixture(scope="session")
def simulate(small_model, small_codes):
    """`simulate("detect")`: 36 steps, in three requests, with a window of 6."""

    @cache
    def at(protection: str) -> Simulation:
        return Simulation(workload_for(small_model, small_codes, Options(protection=protection, window=6)))

    return at


@pytest.fixture(scope="session")
def verdicts():
    """`verdicts(engine, faults)` gives a dict for each fault."""

    def of(engine, faults, without=()):
        columns = engine.run(faults).verdicts(
            np.array([fault.step for fault in faults]), engine.workload, 0.05
        )
        lists = {name: values.tolist() for name, values in columns.items() if name not in without}
        return [
            {"spec": str(fault)} | {name: values[number] for name, values in lists.items()}
            for number, fault in enumerate(faults)
        ]

    return of


@pytest.fixture(scope="session")
def model_file(small_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.npz"
    small_model.save(path)
    return path

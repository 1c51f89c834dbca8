"""What `hwres verify` tells its benches, and what they report back."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cocotb
import numpy as np
import pytest

from hwres.protocol.hardware import Hardware
from hwres.verify.lockstep import Rng
from hwres.verify.plan import SuiteSettings
from hwres.verify.regression import STATES
from sim.bench import settings


@cache
def suite_settings() -> SuiteSettings:
    given = settings()
    return SuiteSettings(Hardware(**given["hardware"]), given["model"], given["changed"])


def tested_hardware() -> Hardware:
    return suite_settings().hardware


def seeded_rng() -> Rng:
    """cocotb makes the seed from `--seed` and the test's name, so `-k` repeats a test exactly."""
    return np.random.default_rng(cocotb.RANDOM_SEED)


def count_states(states: int) -> None:
    """Report neuron states that matched the golden model."""
    with Path(STATES).open("a") as file:
        print(states, file=file)


@contextmanager
def internal_names() -> Iterator[None]:
    """Look up the design's internal names in this block. If changed RTL lacks one, the test is skipped."""
    try:
        yield
    except LookupError as error:
        if suite_settings().changed:
            pytest.skip(str(error))
        raise

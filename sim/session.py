"""What the benches of `hwres verify` are told, and what they tell it back."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cocotb
import numpy as np
import pytest

from hwres.protocol.hardware import Hardware
from hwres.verify.lockstep import Rng
from hwres.verify.plan import Settings
from hwres.verify.regression import STATES
from sim.bench import Handle, settings
from sim.upsets import sites


@cache
def told() -> Settings:
    return Settings(**settings() | {"hardware": Hardware(**settings()["hardware"])})


def seeded() -> Rng:
    """cocotb makes the seed from `--seed` and the test's name, so `-k` repeats a test exactly."""
    return np.random.default_rng(cocotb.RANDOM_SEED)


def tally(states: int) -> None:
    """Count neuron states that matched the golden model."""
    with Path(STATES).open("a") as file:
        print(states, file=file)


@contextmanager
def insides() -> Iterator[None]:
    """Look inner names up in this block. Changed RTL need not have them, and the test is then skipped."""
    try:
        yield
    except LookupError as error:
        if told().changed:
            pytest.skip(str(error))
        raise


def flip_flops(root: Handle) -> list[tuple[str, Handle]]:
    """Those below `root`, by name. There is at least one."""
    with insides():
        if found := [(name, site) for name, site in sites(root) if name.endswith("_q")]:
            return found
        raise LookupError(f"no flip-flop of {root._name} has a name that ends in _q")

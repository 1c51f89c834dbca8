"""A small model, and an emulated board on a pseudo-terminal that is upset at a known rate."""

from contextlib import contextmanager

import pytest

import hwres
from hwres.beam.particles import WallClockUpsets
from hwres.data.tasks import task
from hwres.device.transports.simulator import Simulator
from hwres.protocol.hardware import Hardware
from hwres.toolchain.rtl import Rtl
from tests.device.benches import served


@pytest.fixture(scope="session")
def job():
    u, y = task("henon", 500)
    return hwres.train(u, y, neurons=16), u, y


@pytest.fixture
def model_file(job, tmp_path):
    job[0].save(tmp_path / "m.npz")
    return tmp_path / "m.npz"


@pytest.fixture
def node():
    return lambda protection="detect": Simulator(Hardware(protection=protection), Rtl.find())


@pytest.fixture
def board(node):
    """Yields a port and a clock. The clock follows the node's cycles, so a busy machine changes nothing."""

    @contextmanager
    def serve(rate=None, seed=0, protection="detect"):
        simulator = node(protection)

        def clock():
            return 1.8e9 + simulator.cycles / 1e6

        with served(WallClockUpsets(simulator, rate, seed, clock) if rate else simulator) as port:
            yield port, clock

    return serve

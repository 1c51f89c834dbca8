"""The closed loop on `sim`, against a bare C++ loop that feeds the same RTL the same bytes."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import hwres
from hwres.compiler.sizing import sized_for
from hwres.data.tasks import task
from hwres.device.device import Device
from hwres.device.transports.noise import NoisyLink
from hwres.device.transports.simulator import Simulator
from hwres.protocol.hardware import Hardware
from hwres.toolchain.rtl import Rtl
from hwres.toolchain.verilate import executable
from scripts.timing import Comparison, side_by_side


class Tap(NoisyLink):
    """Keeps what is sent, and counts what comes back."""

    def __init__(self, hardware: Hardware) -> None:
        super().__init__(Simulator(hardware, Rtl.find()), 0)
        self.sent, self.received = bytearray(), 0

    @property
    def carried(self) -> int:
        """Bytes in both directions. The link is half duplex, so each takes its own time on the line."""
        return len(self.sent) + self.received

    def write(self, data: bytes) -> None:
        self.sent += data
        self.inner.write(data)

    def read(self, limit: int) -> bytes:
        data = self.inner.read(limit)
        self.received += len(data)
        return data


def bare_loop(tap: Tap, hardware: Hardware, folder: Path) -> partial[None]:
    """Built as `sim` is, but with no register made public, which leaves Verilator free to optimise."""
    rtl = Rtl.find()
    program = executable(
        "hwres_node",
        [*rtl.sources, Path(__file__).with_name("bare_loop.cpp")],
        parameters=replace(hardware, build=rtl.build).parameters,
        include_dirs=[rtl.folder],
        wrapped=True,
    )
    (folder / "requests").write_bytes(tap.sent)

    def feed() -> None:
        replies = int(subprocess.check_output([program, folder / "requests"]))
        assert replies == tap.received, "the bare loop did other work"

    return partial(feed)


def batch(model: hwres.Model, u: np.ndarray, device: Device) -> None:
    assert hwres.Controller(device, model).run(u).valid.all()


def live(model: hwres.Model, u: np.ndarray, device: Device) -> None:
    controller = hwres.Controller(device, model)
    assert all(controller.step(row).valid.all() for row in u)


def compare() -> Iterator[Comparison]:
    u, y = task("mackey-glass", 100_000, seed=3)
    model = hwres.train(u[:1500], y[:1500])
    hardware = sized_for(model, Hardware())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(folder / "model.npz")
        np.save(folder / "data.npy", u)
        command = [sys.executable, "-m", "hwres", "run", "model.npz", "data.npy", "--out", "out.csv"]
        whole = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        for case, drive, steps, at_least in (
            ("`hwres run --device sim`, start-up and CSV included", batch, len(u), 0.7),
            ("`Controller.run`, load included", batch, 1500, None),
            ("`Controller.step`, load included", live, 1500, None),
        ):
            tap = Tap(hardware)
            drive(model, u[:steps], Device(tap))
            in_process = partial(
                lambda drive, steps: drive(model, u[:steps], hwres.connect("sim")), drive, steps
            )
            rounds = 1 if at_least else 3
            ours, bare = side_by_side(
                whole if at_least else in_process,
                bare_loop(tap, hardware, folder),
                rounds=rounds,
                warm_up=False,
            )
            note = f"{steps / ours:,.0f} steps/s"
            yield Comparison(f"{case}, {steps:,} steps", ours, "bare C++ loop", bare, at_least, note=note)

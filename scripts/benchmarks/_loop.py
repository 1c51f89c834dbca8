"""The closed loop on `sim`, against a bare C++ loop that feeds the same RTL the same bytes."""

import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import hwres
from hwres.compiler.sizing import sized_for
from hwres.device.device import Device
from hwres.device.transports.noise import NoisyLink
from hwres.device.transports.simulator import Simulator
from hwres.protocol.hardware import Hardware
from hwres.toolchain.rtl import Rtl
from hwres.toolchain.verilate import executable

_ROUNDS = 4


class Tap(NoisyLink):
    """Keeps what is sent, and counts what comes back."""

    full_duplex = False

    def __init__(self, hardware: Hardware) -> None:
        super().__init__(Simulator(hardware, Rtl.find()), 0)
        self.sent, self.received = bytearray(), 0

    @property
    def carried(self) -> int:
        """Bytes in both directions."""
        return len(self.sent) + self.received

    def write(self, data: bytes) -> None:
        self.sent += data
        self.inner.write(data)

    def read(self, limit: int) -> bytes:
        data = self.inner.read(limit)
        self.received += len(data)
        return data


def batch(controller: hwres.Controller, u: np.ndarray) -> None:
    controller.run(u)


def live(controller: hwres.Controller, u: np.ndarray) -> None:
    for row in u:
        controller.step(row)


def against_bare_loop(drive: Callable[..., None], model: hwres.Model, u: np.ndarray) -> tuple[float, float]:
    """Seconds for `drive` to run the rows on a loaded `sim`, and for the bare loop to feed it those bytes."""
    hardware = sized_for(model, Hardware())
    tap = Tap(hardware)
    controller = _loaded(Device(tap), model, u)
    load_bytes = len(tap.sent)
    drive(controller, u)

    # Built as `sim` is, but with no register made public, which leaves Verilator free to optimise.
    rtl = Rtl.find()
    program = executable(
        "hwres_node",
        [*rtl.sources, Path(__file__).with_name("bare_loop.cpp")],
        parameters=replace(hardware, build=rtl.build).parameters,
        include_dirs=[rtl.folder],
        wrapped=True,
    )
    ours, bare = [], []
    for _ in range(_ROUNDS):
        with hwres.connect("sim") as device:
            controller = _loaded(device, model, u)
            began = time.perf_counter()
            drive(controller, u)
            ours.append(time.perf_counter() - began)
        assert (controller.context.position, controller.context.intact) == (len(u) + 1, True)
        replies, seconds = subprocess.check_output([program, str(load_bytes)], input=bytes(tap.sent)).split()
        assert int(replies) == tap.received, "the bare loop did other work"
        bare.append(float(seconds))
    return min(ours), min(bare)


def _loaded(device: Device, model: hwres.Model, u: np.ndarray) -> hwres.Controller:
    controller = hwres.Controller(device, model)
    controller.step(u[0])
    return controller

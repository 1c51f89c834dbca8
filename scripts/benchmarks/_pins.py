"""A board's design, simulated behind a USB bridge at its UART pins, with time counted in its clock cycles."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

import hwres
from hwres.beam.recorder import Recorder
from hwres.boards.clocks import clock_for
from hwres.boards.records import find_board
from hwres.device.device import Device
from hwres.protocol.table import Link
from hwres.protocol.transport import Transport
from hwres.records.beam import open_log
from hwres.toolchain.library import CppInterface
from hwres.toolchain.rtl import Rtl
from hwres.toolchain.verilate import shared_library

LATENCY_SECONDS = 0.001  # of an FTDI bridge that is set to low latency
_WARM_UP_ROWS = 1400  # after which the controller's blocks are long


class BridgeApi(Protocol):
    """The class in uart_pins.cpp."""

    def cycles(self) -> int: ...

    def busy_cycles(self) -> int: ...

    def wait(self, cycles: int) -> None: ...

    def write(self, data: bytes) -> None: ...

    def read(self, out: NDArray[np.uint8], patience_cycles: int) -> int:
        """Run until an END has reached the host, `out` is full, or nothing moves for that long."""


_INTERFACE = CppInterface(BridgeApi, enums=[Link], open_arguments=4)


class BoardPins(Transport):
    """`hwres_top` with a board's parameters, clock and baud rate.

    With `count_host` set, the design also runs on for as long as the host computes between two calls.
    """

    def __init__(self, name: str) -> None:
        board, rtl = find_board(name), Rtl.find()
        clock = clock_for(board, board.clock_mhz)
        self.hz, self.baud = round(clock.mhz * 1e6), board.baud
        self.count_host = False
        divisor, fraction = clock.divisor(board.baud)
        hardware = replace(board.hardware(), build=rtl.build)
        path = shared_library(
            "hwres_top",
            [*rtl.sources, Path(__file__).with_name("uart_pins.cpp")],
            parameters={**hardware.parameters, "DIVISOR_FRACTION": fraction},
            include_dirs=[rtl.folder],
            interface=_INTERFACE.header(),
            wrapped=True,
        )
        latency = round(LATENCY_SECONDS * self.hz)
        self._bridge = _INTERFACE.open(path, divisor, self.hz, self.baud, latency)
        self._patience_cycles = hardware.longest_silence + latency
        self._out = np.zeros(1 << 16, np.uint8)
        self._left_at = time.thread_time()

    @property
    def seconds(self) -> float:
        return self._bridge.cycles() / self.hz

    @property
    def busy_seconds(self) -> float:
        """For which the core has been in a step."""
        return self._bridge.busy_cycles() / self.hz

    def write(self, data: bytes) -> None:
        with self._simulating():
            self._bridge.write(data)

    def read(self, limit: int) -> bytes:
        with self._simulating():
            size = self._bridge.read(self._out[:limit], self._patience_cycles)
        return self._out[:size].tobytes()

    def close(self) -> None:
        self._bridge.close()

    @contextmanager
    def _simulating(self) -> Iterator[None]:
        if self.count_host:
            self._bridge.wait(round((time.thread_time() - self._left_at) * self.hz))
        yield
        self._left_at = time.thread_time()


def checked_rate(pins: BoardPins, model: hwres.Model, u: np.ndarray, count_host: bool) -> tuple[float, float]:
    """Steps a second in the design's time once the model is loaded, and the rate of its core alone."""
    device = Device(pins)
    controller = hwres.Controller(device, model)
    controller.run(u[:_WARM_UP_ROWS])
    pins.count_host, began = count_host, pins.seconds
    result = controller.run(u[_WARM_UP_ROWS:])
    pins.count_host = False
    assert result.checked.all()
    assert not result.events
    assert np.array_equal(result.predictions, model.predict(u)[_WARM_UP_ROWS:])
    return result.steps / (pins.seconds - began), pins.hz / device.image.cycles


def recorder_duty(pins: BoardPins, model: hwres.Model, u: np.ndarray, scan_every: float) -> float:
    """The share of cycles in which the core computes, from the end of one memory scan to that of the next."""
    marks = []

    def note(entry) -> None:
        assert entry.kind in ("start", "dead", "scan", "stop"), entry
        if entry.kind == "scan":
            marks.append((pins.busy_seconds, pins.seconds))
            pins.count_host = len(marks) == 1
        if len(marks) == 2:
            raise _Measured

    recorder = Recorder(
        Device(pins), model, u, None, scan_every=scan_every, show=note, clock=lambda: pins.seconds
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        open_log(Path(folder, "log.csv")) as log,
        suppress(_Measured),
    ):
        recorder.run(log)
    busy, seconds = np.subtract(marks[1], marks[0])
    return float(busy / seconds)


class _Measured(Exception):
    """Ends a recording without its last scan."""

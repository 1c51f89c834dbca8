"""A serial port or pyserial URL as a transport."""

import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from hwres.protocol.table import DEFAULT_BAUD
from hwres.protocol.transport import PortLost, Transport

_PORT_ERRORS = (OSError, termios.error)


class SerialPort(Transport):
    """Opened exclusively, so that two controllers cannot interleave their requests."""

    def __init__(self, url: str, baud: int = DEFAULT_BAUD, silence: float = 1.0) -> None:
        """`silence` is the seconds without a byte after which a reply is given up."""
        self._url = url
        # A request of a kilobyte must have left before its reply can begin.
        timeout = silence + 10 * 1024 / baud
        self._port = serial.serial_for_url(
            url, baudrate=baud, timeout=timeout, write_timeout=10 * timeout, exclusive=True
        )

    def write(self, data: bytes) -> None:
        with self._guarded():
            self._port.reset_input_buffer()
            with suppress(
                serial.SerialTimeoutException
            ):  # a device that takes nothing will not answer either
                self._port.write(data)

    def read(self, limit: int) -> bytes:
        with self._guarded():
            data = bytes(self._port.read(1))
            while data and len(data) < limit and (waiting := self._port.in_waiting):
                data += self._port.read(min(waiting, limit - len(data)))
            return data

    def reset(self) -> None:
        # Not every port can send a break, and a reset that does nothing shows as the silence that follows.
        with suppress(*_PORT_ERRORS):
            self._port.break_condition = True
            time.sleep(0.02)
            self._port.break_condition = False

    def reopen(self) -> None:
        self.close()
        with self._guarded():
            self._port.open()

    def close(self) -> None:
        with suppress(*_PORT_ERRORS):
            self._port.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except _PORT_ERRORS as error:
            raise PortLost(f"{self._url} is gone: {error}") from error

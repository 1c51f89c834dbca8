"""Serves a transport on a pseudo-terminal, so that it looks like a board on a serial port."""

import os
import select
import threading
import tty
from typing import Self

from hwres.protocol.transport import Transport

_CHUNK = 4096
_POLL = 0.1  # seconds between looks at `stop`


class Terminal:
    """`path` is the port to open. Hosts may come and go, as they can on a real port."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.stop = threading.Event()
        # Holding the host's end open keeps reads from failing while no host is there.
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.path = os.ttyname(self._far)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._near)
        os.close(self._far)
        self.transport.close()

    def serve(self) -> None:
        """Pass bytes both ways until `stop` is set."""
        while not self.stop.is_set():
            if select.select([self._near], [], [], _POLL)[0]:
                self.transport.write(os.read(self._near, 1 << 16))
                while reply := self.transport.read(_CHUNK):
                    self._send(reply)

    def _send(self, data: bytes) -> None:
        while data and not self.stop.is_set():
            if select.select([], [self._near], [], _POLL)[1]:
                data = data[os.write(self._near, data) :]

"""Brings back a device that has stopped answering, by ever stronger means."""

import subprocess
import sys
import time
from collections.abc import Callable

from hwres.device.device import Device
from hwres.errors import BadInput, DeviceFailed
from hwres.protocol.transport import NoAnswer, PortLost

OnHang = str | Callable[[], object] | None

_POLL = 0.1  # seconds between tries of a port that is gone
_GREETINGS = 3
_COMMAND_TIME = 600  # seconds


def revive(
    device: Device, cause: NoAnswer, on_hang: OnHang, patience: float, failures: int
) -> tuple[str, str]:
    """The diagnosis, and the action that worked. After repeated `failures`, go straight to `on_hang`."""
    transport = device.driver.transport
    if not (on_hang and failures > 1):
        if not isinstance(cause, PortLost):
            transport.reset()
            if _answers(device):
                return "hang", "reset"
        # Silence may be a stalled link. It is waited out, unless `on_hang` offers something better to do.
        if _reconnects(device, 0 if on_hang and not isinstance(cause, PortLost) else patience):
            return "link", "reconnect"
    if on_hang:
        transport.innermost.disconnect()
        _call(on_hang)
        if _reconnects(device, patience):
            return "hang", "on-hang"
    raise cause


def _call(on_hang: str | Callable[[], object]) -> None:
    if callable(on_hang):
        on_hang()
        return
    try:
        # It must not eat the live rows on stdin, nor print among the results.
        subprocess.run(
            on_hang,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            timeout=_COMMAND_TIME,
            check=True,
        )
    except subprocess.SubprocessError as error:
        raise NoAnswer(f"the device does not answer, and the on-hang command failed: {error}") from None


def _reconnects(device: Device, patience: float) -> bool:
    deadline = time.monotonic() + patience
    while True:
        try:
            device.driver.transport.reopen()
            if _answers(device):
                return True
            device.driver.transport.reset()  # a stalled link may have swallowed the last one
        except PortLost:
            pass
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL)


def _answers(device: Device) -> bool:
    """Whether the same device answers. An upset can change a reply, so another must say so every time."""
    others = []
    for _ in range(_GREETINGS):
        try:
            found = device.driver.identify()
        except NoAnswer:
            return False
        except BadInput:  # nonsense from a faulty device
            continue
        if found == device.hardware:
            return True
        others.append(found)
    if len(others) == _GREETINGS and len(set(others)) == 1:
        raise DeviceFailed(f"another device answers now: {others[0]}")
    return False

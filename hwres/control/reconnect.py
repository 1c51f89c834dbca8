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
        if _reconnects(device, patience if isinstance(cause, PortLost) else 0):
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
        except PortLost:
            pass
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL)


def _answers(device: Device) -> bool:
    try:
        found = device.driver.identify()
    except (NoAnswer, BadInput):  # silence, or nonsense from a faulty device
        return False
    if found != device.hardware:
        raise DeviceFailed(f"another device answers now: {found}")
    return True

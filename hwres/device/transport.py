"""What the driver needs of a way to reach a device, and the ways in which that can fail."""

from abc import ABC, abstractmethod

from hwres.errors import DeviceFailed


class NoAnswer(DeviceFailed):
    """The device has stopped giving usable replies."""


class PortLost(NoAnswer):
    """The port itself has gone."""


class NotCommitted(DeviceFailed):
    """The device refuses to step, as it does after a reset."""


class Transport(ABC):
    """A byte stream to one device. Only `write` and `read` must be provided."""

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    @abstractmethod
    def read(self, limit: int) -> bytes:
        """From 1 to `limit` bytes, or none once the device has fallen silent."""

    @property
    def innermost(self) -> "Transport":
        """A transport that wraps another, to record or damage its bytes, returns that one."""
        return self

    def reset(self) -> None:
        """Reset the device by a means that works when it is hung, if there is one."""
        return

    def reopen(self) -> None:
        """Get the port back after PortLost or a power cycle, or raise PortLost."""
        return

    def close(self) -> None:
        return

"""The errors that hwres reports to users, each with the exit code it ends a command with."""


class HwresError(Exception):
    """A failure whose message names its cause, so that no traceback is needed."""

    exit_code = 2


class BadInput(HwresError, ValueError):
    """A file, option or array that cannot be used."""


class ToolchainNotFound(HwresError):
    """A program or an optional package is missing and could not be fetched."""


class BuildFailed(HwresError):
    """A compiler or another tool rejected its sources."""


class DoesNotFit(BadInput):
    """A model needs more than the device has."""


class CheckFailed(HwresError):
    """A check ran and its result was bad."""

    exit_code = 1


class DeviceFailed(CheckFailed):
    """A device is past repair."""

"""The log of a beam test: append-only JSON Lines, of which a kill can cost only the line being written."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated, Literal

import msgspec

from hwres.errors import BadInput
from hwres.files import PathLike, check_output

FORMAT = 1
_OPENING = b'{"format"'
_LONGEST_LINE = 1 << 16

Kind = Literal[
    "start", "scan", "dead", "stop",
    "memory", "burst", "repeat", "register",
    "error", "alarm", "value", "wrong", "hang", "event",
]  # fmt: skip


@dataclass(frozen=True)
class Setup:
    """What is under test. Runs can be compared only if theirs are equal."""

    model: str  # its digest
    hardware: dict[str, int | str | bool]
    memory_bits: Annotated[int, msgspec.Meta(gt=0)]  # that a scan reads


@dataclass(frozen=True)
class Entry:
    """One line. docs/beam.md says which fields each kind has."""

    kind: Kind
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    step: int | None = None
    address: str | None = None
    expected: int | None = None
    read: int | None = None
    seconds: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None  # that ended at `time`
    detail: str | None = None
    setup: Setup | None = None

    def __str__(self) -> str:
        values = "" if self.read is None else f"expected {self.expected:#x}, read {self.read:#x}"
        step = "" if self.step is None else f"step {self.step}"
        parts = ", ".join(filter(None, [step, self.address, values, self.detail]))
        heading = f"{self.time:%H:%M:%S} {self.kind}"
        return f"{heading}: {parts}" if parts else heading


class BeamLog:
    """A log that is open for appending. `open_log` makes one."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def add(self, entry: Entry) -> None:
        fields = {name: value for name, value in msgspec.to_builtins(entry).items() if value is not None}
        self._file.write(json.dumps({"format": FORMAT, **fields}).encode() + b"\n")
        self._file.flush()
        if entry.kind in ("start", "scan", "stop"):
            os.fsync(self._file.fileno())


@contextmanager
def open_log(path: PathLike) -> Iterator[BeamLog]:
    """A new log, or the end of an old one, locked against a second recorder."""
    path = check_output(path)
    if path.exists() and not path.is_file():
        raise BadInput(f"a log must be an ordinary file, and {path} is not")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"another recorder is writing {path}") from None
        if size := file.tell():
            # Reading it through refuses a file that is not a beam log.
            for _ in read_log(path):
                pass
            if os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.write(b"\n")
        yield BeamLog(file)


def read_log(path: PathLike) -> Iterator[Entry]:
    """A log's entries. A line that a kill cut short, at the end or before a new start, is left out."""
    started = False
    torn: BadInput | None = None  # the error to raise if no start entry follows a line that was cut short
    with Path(path).open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
            if not (text := line.removeprefix(b"\xef\xbb\xbf").strip()):
                continue
            try:
                entry = _entry(text)
            except (ValueError, RecursionError) as error:
                refusal = BadInput(f"{path} line {number} is not from an hwres beam log: {error}")
                cut = isinstance(error, json.JSONDecodeError) and _OPENING.startswith(text[: len(_OPENING)])
                if torn or not cut:
                    raise torn or refusal from None
                torn = refusal
                continue
            if entry.kind != "start" and (torn or not started):
                raise torn or BadInput(f"{path} line {number} comes before any start entry")
            started = True
            torn = None
            yield entry


def _entry(line: bytes) -> Entry:
    stored = json.loads(line)
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise ValueError("it has no format")
    if stored["format"] > FORMAT:
        raise ValueError(f"it has format {stored['format']}, from a newer hwres")
    entry = msgspec.convert(stored, Entry)
    needed = {"start": "setup", "scan": "seconds", "dead": "seconds"}.get(entry.kind)
    if needed and getattr(entry, needed) is None:
        raise ValueError(f"a {entry.kind} entry needs {needed}")
    return entry

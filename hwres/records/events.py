"""What the controller found and did, and its append-only log in JSON Lines."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hwres.errors import BadInput

FORMAT = 1
LOG_NAME = "events.jsonl"
_OPENING = b'{"format"'  # of every line


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Event:
    """`step` is the first stream row that was held back. docs/recovery.md lists diagnoses and actions."""

    step: int
    diagnosis: str
    neurons: list[int]
    action: str
    detail: str = ""
    time: str = field(default_factory=_now, compare=False)  # UTC

    def __str__(self) -> str:
        text = f"step {self.step}: {self.diagnosis}"
        if self.neurons:
            noun = "neurons" if len(self.neurons) > 1 else "neuron"
            text += f" ({noun} {', '.join(map(str, self.neurons))})"
        text += ", not repaired" if self.action == "none" else f", {self.action}"
        return f"{text}: {self.detail}" if self.detail else text

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, line: str | bytes) -> "Event":
        """Raises ValueError, KeyError or TypeError for anything else."""
        stored: dict[str, Any] = json.loads(line)
        if stored["format"] > FORMAT:
            raise ValueError(f"it has format {stored['format']}, from a newer hwres")
        return cls(
            step=int(stored["step"]),
            diagnosis=str(stored["diagnosis"]),
            neurons=[int(neuron) for neuron in stored["neurons"]],
            action=str(stored["action"]),
            detail=str(stored["detail"]),
            time=str(stored["time"]),
        )


def read_events(path: str | os.PathLike[str]) -> Iterator[Event]:
    """The events in a log, or in the log of a state folder. A last line that a kill cut short is left out."""
    path = Path(path) / LOG_NAME if Path(path).is_dir() else Path(path)
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield Event.from_json(line)
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                cut_short = not line.endswith(b"\n") and line.startswith(_OPENING[: len(line)])
                if not cut_short:
                    cause = f"it has no {error}" if isinstance(error, KeyError) else error
                    raise BadInput(f"{path} line {number} is not an hwres event: {cause}") from None


def as_lines(events: Iterable[Event]) -> bytes:
    return "".join(f"{event.to_json()}\n" for event in events).encode()

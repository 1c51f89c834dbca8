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
        who = (
            f" (neuron{'s' * (len(self.neurons) > 1)} {', '.join(map(str, self.neurons))})"
            if self.neurons
            else ""
        )
        return f"step {self.step}: {self.diagnosis}{who}, {self.action}" + (
            f": {self.detail}" if self.detail else ""
        )

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, line: str | bytes) -> "Event":
        """Raises ValueError, KeyError or TypeError for anything else."""
        stored: dict[str, Any] = json.loads(line)
        if stored["format"] > FORMAT:
            raise ValueError(f"it has format {stored['format']}, from a newer hwres")
        neurons = [int(neuron) for neuron in stored["neurons"]]
        diagnosis, action, detail, time = (
            str(stored[key]) for key in ("diagnosis", "action", "detail", "time")
        )
        return cls(int(stored["step"]), diagnosis, neurons, action, detail, time)


def read_events(path: str | os.PathLike[str]) -> Iterator[Event]:
    """The events in a log, or in the log of a state folder. A last line that a kill cut short is left out."""
    path = Path(path) / LOG_NAME if Path(path).is_dir() else Path(path)
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield Event.from_json(line)
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                if line.endswith(b"\n") or not line.startswith(b'{"format"'[: len(line)]):
                    cause = f"it has no {error}" if isinstance(error, KeyError) else error
                    raise BadInput(f"{path} line {number} is not an hwres event: {cause}") from None


def as_lines(events: Iterable[Event]) -> bytes:
    return "".join(f"{event.to_json()}\n" for event in events).encode()

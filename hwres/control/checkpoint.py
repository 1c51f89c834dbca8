"""The folder in which a run keeps its repaired model, its event log and its place in the stream.

The checkpoint is the one file that counts. It is replaced atomically, and says how long the log and the
output should be, so a run that is killed at any moment resumes with no row or event lost or doubled.
"""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hwres.compiler.placement import Placement
from hwres.control.context import Context
from hwres.errors import BadInput
from hwres.files import PathLike, atomic_write, check_output_dir, exclusive
from hwres.model.model import Model
from hwres.records.events import LOG_NAME, Event, as_lines

FORMAT = 1
MODEL_NAME = "model.npz"
_CHECKPOINT = "checkpoint.npz"
FILES = (LOG_NAME, MODEL_NAME, _CHECKPOINT)
_ARRAYS = ("state", "recent", "smoothing", "targets")


@dataclass(frozen=True)
class Progress:
    """What a run has done so far, beyond its context."""

    data: int = 0  # CRC-32 of the input rows, which tells other data from more of the same
    checked: int = 0  # neuron states
    invalid: int = 0
    clipped: int = 0
    score: list[list[float]] = field(default_factory=list)  # of hwres.control.stream.Score
    out: str | None = None  # the output file, and its length
    out_bytes: int = 0


class StateFolder:
    """Use `open_state`."""

    def __init__(self, folder: Path, model: Model) -> None:
        self.folder, self._original, self._saved = folder, model, model
        self._log = folder / LOG_NAME

    def load(self) -> tuple[Context, Progress] | None:
        """Where the last run stopped, if there was one."""
        path = self.folder / _CHECKPOINT
        if not path.exists():
            if (self.folder / MODEL_NAME).exists():
                raise BadInput(
                    f"{self.folder} has a {MODEL_NAME} that a run would overwrite; name another folder"
                )
            return None
        try:
            with np.load(path, allow_pickle=False) as stored:
                facts = json.loads(stored["facts"].item())
                if facts["format"] > FORMAT:
                    raise BadInput(f"{path} has format {facts['format']}, from a newer hwres")
                if facts["model"] != self._original.digest:
                    raise BadInput(f"{self.folder} belongs to a run of another model; name another folder")
                context = self._context(facts, stored)
                progress = Progress(**facts["progress"])
                self._complete(facts["log_bytes"], facts["events"].encode(), context.model)
        except BadInput:
            raise
        except (ValueError, KeyError, TypeError, RecursionError, EOFError, zipfile.BadZipFile) as error:
            raise BadInput(f"{path} is damaged or not an hwres checkpoint: {error}") from None
        return context, progress

    def save(self, context: Context, progress: Progress, events: list[Event]) -> None:
        """`events` are those since the last save."""
        lines, model = as_lines(events), context.model
        log_bytes = self._log.stat().st_size if self._log.exists() else 0
        placement = {
            name: sorted(value) if isinstance(value, frozenset) else value
            for name, value in vars(context.placement).items()
        }
        facts = {
            "format": FORMAT,
            "model": self._original.digest,
            "validation_nrmse": model.validation_nrmse,
            "placement": placement,
            "position": context.position,
            "intact": context.intact,
            "tolerant": context.tolerant,
            "progress": asdict(progress),
            "log_bytes": log_bytes,
            "events": lines.decode(),
        }
        arrays: dict[str, Any] = {name: getattr(context, name) for name in _ARRAYS}
        with atomic_write(self.folder / _CHECKPOINT, "wb") as file:
            np.savez(file, facts=json.dumps(facts), alive=model.alive, Wout=model.Wout, **arrays)
        if lines or model is not self._saved or not self._log.exists():
            self._complete(log_bytes, lines, model)

    def _complete(self, log_bytes: int, lines: bytes, model: Model) -> None:
        """Write what the checkpoint promises. The log only ever grows, even from a line cut short."""
        model.save(self.folder / MODEL_NAME)
        self._saved = model
        with self._log.open("ab") as log:
            # A log that is shorter than it was has been rotated away, and starts afresh.
            log.write(lines[log.tell() - log_bytes :] if log.tell() >= log_bytes else b"")
            log.flush()
            os.fsync(log.fileno())

    def _context(self, facts: dict[str, Any], stored: Any) -> Context:
        model = replace(
            self._original,
            alive=stored["alive"],
            Wout=stored["Wout"],
            validation_nrmse=facts["validation_nrmse"],
        )
        fields = facts["placement"]
        bad: dict[str, Any] = {name: frozenset(fields[name]) for name in fields if name.startswith("bad_")}
        placement = Placement(tuple(fields["cells"]), moves=fields["moves"], **bad)
        arrays = {name: stored[name] for name in _ARRAYS}
        return Context(
            model, placement, facts["position"], intact=facts["intact"], tolerant=facts["tolerant"], **arrays
        )


@contextmanager
def open_state(folder: PathLike, model: Model) -> Iterator[StateFolder]:
    """The state of a run that began with `model`, locked against a second run."""
    path = check_output_dir(folder)
    with exclusive(path, "run"):
        yield StateFolder(path, model)

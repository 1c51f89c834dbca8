"""Runs a file or live rows through a controller piece by piece: scoring, writing and saving as it goes."""

import os
import sys
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hwres.arrays import Floats
from hwres.control.checkpoint import Progress, StateFolder
from hwres.control.controller import Controller, Result
from hwres.data.live import LiveReader
from hwres.data.series import Series
from hwres.data.writer import CsvWriter
from hwres.errors import BadInput

_SECONDS = 0.5  # of work in a piece, and so the most that a kill can undo
_FIRST_PIECE, _LARGEST_PIECE = 256, 16384  # rows


@dataclass(frozen=True)
class Piece:
    """Consecutive rows. A live row's own target is not known when it is answered, and is NaN."""

    u: Floats
    y: Floats
    time_name: str | None
    time: Sequence[str] | None
    measured: Floats | None = None
    arrived: Floats | None = None  # live: the target that was predicted `horizon` rows ago


class Score:
    """NRMSE in constant memory: for each output, the count, mean and spread of targets, and squared error."""

    def __init__(self, outputs: int, stored: list[list[float]]) -> None:
        self.sums = np.array(stored) if stored else np.zeros((4, outputs))

    def add(self, predictions: Floats, targets: Floats) -> None:
        known = np.isfinite(targets) & np.isfinite(predictions)
        count, mean, spread, error = self.sums
        new = known.sum(axis=0)
        offsets = np.where(known, targets - mean, 0)
        shift = offsets.sum(axis=0) / np.maximum(count + new, 1)
        spread = spread + (offsets * np.where(known, targets - mean - shift, 0)).sum(axis=0)
        error = error + np.square(np.where(known, predictions - targets, 0)).sum(axis=0)
        self.sums = np.array([count + new, mean + shift, spread, error])

    @property
    def nrmse(self) -> float:
        spread, error = self.sums[2:]
        return float(np.sqrt(error / spread).mean()) if (spread > 0).all() else float("nan")


class Stream:
    """One `hwres run`. With a state folder it starts where the last one stopped."""

    def __init__(self, controller: Controller, out: str | None, state: StateFolder | None) -> None:
        self.controller, self.progress = controller, Progress()
        self.failure: str | None = None
        self._out, self._state = out, state
        if resumed := state and state.load():
            controller.context, self.progress = resumed
        self.score = Score(controller.model.outputs, self.progress.score)
        self._waiting: deque[Floats] = deque(maxlen=controller.model.horizon + 1)
        self._writer: CsvWriter | None = None
        self._size: Callable[[], int] = int

    def pieces(self, series: Series) -> Iterator[Piece]:
        """What is left of a series, in pieces that take about half a second each."""
        start, rows = self.controller.context.position, _FIRST_PIECE
        if start and (start > len(series) or zlib.crc32(series.u[:start].tobytes()) != self.progress.data):
            raise BadInput(f"the state folder belongs to a run on other data: its first {start} rows differ")
        y = np.full((len(series), self.controller.model.outputs), np.nan) if series.y is None else series.y
        while start < len(series):
            part, began = slice(start, start + rows), time.monotonic()
            yield Piece(series.u[part], y[part], series.time_name, series.time[part] if series.time else None)
            start += rows
            rows = min(2 * rows, _LARGEST_PIECE) if time.monotonic() - began < _SECONDS else max(rows // 2, 1)

    def live(self, reader: LiveReader) -> Iterator[Piece]:
        for row in reader:
            if self.controller.model.feedback == "measured" and not reader.has_target:
                raise BadInput(
                    "this model feeds the measured target back, and the rows have no target column"
                )
            target = row.target[None]
            y = np.full_like(target, np.nan) if self.controller.model.horizon else target
            times = None if row.time is None else [row.time]
            yield Piece(row.u[None], y, reader.time_name, times, row.measured[None], target)

    def run(self, pieces: Iterator[Piece], *, states: bool = False) -> Iterator[tuple[int, Piece, Result]]:
        """Yield each piece's first row and its result, once they are written and saved."""
        with ExitStack() as files:
            for piece in pieces:
                first = self.controller.context.position
                result = self.controller.run(piece.u, piece.y, measured=piece.measured, states=states)
                predictions = result.predictions.reshape(len(piece.u), -1)
                self._count(first, piece, result, predictions)
                if self._out:
                    self._write(files, first, piece, result, predictions)
                if self._state:
                    self.progress = replace(
                        self.progress, score=self.score.sums.tolist(), out_bytes=self._size()
                    )
                    self._state.save(self.controller.context, self.progress, result.events)
                self.failure = result.failure
                yield first, piece, result
                if self.failure:
                    return

    def _count(self, first: int, piece: Piece, result: Result, predictions: Floats) -> None:
        model, steps, done = result.model, result.steps, self.progress
        if piece.arrived is None:
            scored = slice(max(model.washout - first, 0), steps)
            self.score.add(predictions[scored], piece.y[scored])
        else:
            self._waiting.append(predictions)
            if len(self._waiting) > model.horizon and first - model.horizon >= model.washout:
                self.score.add(self._waiting[0], piece.arrived)
        self.progress = replace(
            done,
            data=zlib.crc32(piece.u[:steps].tobytes(), done.data),
            checked=done.checked + int(result.checked.sum()) * model.neurons,
            invalid=done.invalid + steps - int(result.valid.sum()),
            clipped=done.clipped + int(result.clipped[:steps].sum()),
        )

    def _write(self, files: ExitStack, first: int, piece: Piece, result: Result, predictions: Floats) -> None:
        if self._writer is None:
            self._writer = self._open(files, _header(predictions.shape[1], piece.time_name))
        flags = (result.valid, result.checked, result.clipped)
        columns = [first + np.arange(len(piece.u)), *piece.y.T, *predictions.T, *flags]
        times = [] if piece.time is None else [piece.time[: result.steps]]
        if len(piece.u) == result.steps == 1:
            self._writer.row(column[0] for column in [*columns, *times])
        else:
            self._writer.block([*(column[: result.steps] for column in columns), *times])

    def _open(self, files: ExitStack, header: list[str]) -> CsvWriter:
        if self._out in ("-", None):
            self.progress = replace(self.progress, out=None)
            return CsvWriter(sys.stdout, header)
        path = Path(str(self._out)).resolve()
        kept = self.progress.out_bytes if self.progress.out == str(path) else 0
        if kept and (not path.exists() or path.stat().st_size < kept):
            raise BadInput(
                f"{self._out} lacks rows that the interrupted run wrote; name another file for the rest"
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        if kept:
            os.truncate(path, kept)
        file = files.enter_context(path.open("a" if kept else "w", encoding="utf-8", newline=""))

        def size() -> int:
            if not path.is_file():
                return 0
            os.fsync(file.fileno())
            return path.stat().st_size

        self.progress, self._size = replace(self.progress, out=str(path)), size
        return CsvWriter(file, () if kept else header)


def _header(outputs: int, time_name: str | None) -> list[str]:
    numbers = [""] + [f"_{output}" for output in range(1, outputs)]
    names = [f"{name}{number}" for name in ("target", "prediction") for number in numbers]
    names = ["step", *names, "valid", "checked", "clipped"]
    return names + ([] if time_name is None else [f"{time_name}_in" if time_name in names else time_name])

"""Reading rows as they arrive, in constant memory, so that each is answered before the next is read."""

import csv
import io
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from hwres.data import cells
from hwres.data.columns import Columns
from hwres.data.grid import count
from hwres.data.header import Header
from hwres.data.layout import BLANKS, COMMENT, TOTAL, find_separator
from hwres.errors import BadInput

_TITLE_ROWS = 20


@dataclass(frozen=True)
class LiveRow:
    """One step. `target` is this row's own, which the prediction made `horizon` rows ago was for.

    `measured` is what `Encoder.push` takes as feedback. Both are NaN where unknown.
    """

    u: NDArray[np.float64]
    target: NDArray[np.float64]
    measured: NDArray[np.float64]
    time: str | None
    line: int


class LiveReader:
    """Iterates over lines, such as `sys.stdin`, with or without a header. Each row of data is one step.

    `time_name` and `has_target` are settled once the first row has been yielded. `note` is called with
    what the user should know.
    """

    def __init__(
        self,
        lines: Iterable[str],
        columns: Columns,
        missing: Iterable[str] = (),
        note: Callable[[str], None] = lambda text: None,
        source: str = "stdin",
    ) -> None:
        if isinstance(lines, io.TextIOWrapper):
            with suppress(io.UnsupportedOperation):  # the caller has begun to read it
                lines.reconfigure(encoding="utf-8", errors="replace", newline=None)
        self.time_name: str | None = None
        self.has_target = False
        self._lines, self._columns, self._note, self._source = lines, columns, note, source
        self._markers = {cells.fold(marker) for marker in (*columns.missing, *missing)}
        self._marked = set(cells.marker_values(self._markers))
        self._separator = ","
        self._decimal: str | None = None

    def __iter__(self) -> Iterator[LiveRow]:
        lines = self._numbered()
        if (opening := self._open(lines)) is None:
            return
        header, first = opening
        sample = self._split(*first, len(header.names))
        time = self._time_columns(header, sample)
        numeric = [at for at, cell in enumerate(sample) if at not in time and self._may_be_number(cell)]
        inputs, target = self._columns.locate(header, numeric)
        self.has_target = bool(target)
        self.time_name = " ".join(header.written[at] or "time" for at in time) or None
        unknown = [math.nan] * len(self._columns.target)
        held, known = [math.nan] * len(inputs), deque([unknown], maxlen=2)
        horizon, steps, filled = self._columns.horizon, 0, 0
        for line, text in chain([first], lines):
            row = self._split(line, text, len(header.names))
            if any(TOTAL.fullmatch(row[at]) for at in (*time, *numeric)):
                self._note(f"{self._source} line {line}: left out a row of totals")
                continue
            read = {at: self._number(row[at], line, header.names[at]) for at in (*inputs, *target)}
            u, y = [read[at] for at in inputs], [read[at] for at in target] or unknown
            held = _filled(u, held)
            if any(map(math.isnan, held)):
                self._note(f"{self._source} line {line}: left out, with no input to fill from")
                continue
            if absent := sum(map(math.isnan, u)):
                if not filled:
                    self._note(f"{self._source} line {line}: a value is missing; filling from earlier rows")
                filled += absent
            # As in training, where the first rows' targets are never seen.
            known.append(y if steps >= horizon else unknown)
            measured = known[-1] if horizon else known[0]
            moment = " ".join(row[at] for at in time) if time else None
            yield LiveRow(np.array(held), np.array(y), np.array(measured), moment, line)
            steps += 1
        if filled:
            self._note(f"{self._source}: filled {count(filled, 'missing value')} from earlier rows")

    def _numbered(self) -> Iterator[tuple[int, str]]:
        for line, raw in enumerate(self._lines, 1):
            text = raw.lstrip("\ufeff").rstrip("\r\n")
            if text.strip(" \t,;") and not COMMENT.match(text):
                yield line, text

    def _open(self, lines: Iterator[tuple[int, str]]) -> tuple[Header, tuple[int, str]] | None:
        """Read up to the first row of data. The header is the last row of words above it."""
        above: list[tuple[int, str]] = []
        for line, text in lines:
            self._separator = find_separator([*(text for _, text in above[-1:]), text])
            if len(row := self._split(line, text)) == 1 and len(text.split()) > 1:
                self._separator = find_separator([text])
                row = self._split(line, text)
            if self._is_data(row, self._split(*above[-1]) if above else []):
                break
            above.append((line, text))
            if len(above) > _TITLE_ROWS:
                raise self._no_numbers(*above[1])
        else:
            if len(above) > 1:
                raise self._no_numbers(*above[1])
            return None
        headers = [names for at, words in above if len(names := self._split(at, words)) == len(row)]
        if above and not headers:
            raise BadInput(
                f"{self._source} line {line} has {count(len(row), 'cell')} where line {above[-1][0]} has "
                f"{len(self._split(*above[-1]))}"
            )
        if len(above) > 1:
            self._note(f"{self._source}: the data begins on line {line}")
        names, aliases = (headers or [[""] * len(row)])[-1], headers[-2] if len(headers) > 1 else []
        return Header.of(self._source, names, aliases), (line, text)

    def _is_data(self, row: list[str], above: list[str]) -> bool:
        """Under a header that names an input, anything but units in brackets has to be data."""
        if sum(map(cells.is_value, row)) >= len(self._columns.inputs) or all(map(self._is_missing, row)):
            return True
        headed = cells.fold(self._columns.inputs[0]) in map(cells.fold, above)
        return headed and not any(cell.startswith(("[", "(")) for cell in row)

    def _no_numbers(self, line: int, text: str) -> BadInput:
        wanted = count(len(self._columns.inputs), "number")
        return BadInput(f"{self._source} line {line}: expected {wanted}, not {text[:40]!r}")

    def _time_columns(self, header: Header, row: list[str]) -> list[int]:
        if header.named:
            found = [header.find(name) for name in self._columns.time]
        else:
            same = len(row) == len(self._columns.header)
            found = [self._columns.header.index(name) for name in self._columns.time if same]
        moments = [at for at, cell in enumerate(row) if cells.MOMENT.fullmatch(cell)]
        return [at for at in found if at is not None] or moments[:1]

    def _split(self, line: int, text: str, width: int | None = None) -> list[str]:
        if self._separator == BLANKS:
            row = text.split()
        elif '"' in text:
            row = next(csv.reader([text[:100_000]], delimiter=self._separator, skipinitialspace=True))
        else:
            row = text.split(self._separator)
        if width is not None and len(row) != width:
            raise BadInput(
                f"{self._source} line {line} has {count(len(row), 'cell')} where other rows have {width}: "
                f"{text[:60]!r}"
            )
        return [cell.strip() for cell in row]

    def _is_missing(self, cell: str) -> bool:
        return cells.is_missing(cell) or cells.fold(cell) in self._markers

    def _may_be_number(self, cell: str) -> bool:
        return cells.is_value(cell) or (bool(cell) and self._is_missing(cell))

    def _number(self, cell: str, line: int, name: str) -> float:
        self._decimal = self._decimal or cells.decimal_mark([cell])
        usual = "," if self._separator == ";" and "." not in cell else "."
        value = cells.number(cell, self._decimal or usual)
        if value in self._marked or (value is None and self._is_missing(cell)):
            return math.nan
        if value is None:
            raise BadInput(cells.not_a_number(f"{self._source} line {line}", name, cell))
        if math.isinf(value):
            raise BadInput(cells.not_finite(f"{self._source} line {line}", name))
        return value


def _filled(values: list[float], earlier: list[float]) -> list[float]:
    return [old if math.isnan(new) else new for new, old in zip(values, earlier, strict=True)]

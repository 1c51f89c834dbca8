"""Reading rows as they arrive, in constant memory, so that each is answered before more are waited for."""

import codecs
import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from hwres.data import cells
from hwres.data.columns import Columns
from hwres.data.grid import count
from hwres.data.header import Header
from hwres.data.layout import BLANKS, COMMENT, TOTAL, find_separator
from hwres.errors import BadInput

LONGEST_LINE = 100_000  # characters
_READ_BYTES = 65_536
_TITLE_ROWS = 20
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")

Line = tuple[int, str]  # its number, from 1, and its text


class LiveRow(NamedTuple):
    """One step. `target` is the value in this row, which was predicted `horizon` rows ago; NaN if missing."""

    u: list[float]
    target: list[float]
    filled: bool  # an input was missing, and is taken from an earlier row
    time: str | None
    line: int


class LiveReader:
    """Reads UTF-8 lines from a pipe, such as stdin, with or without a header. Each row of data is one step.

    `time_name` and `has_target` are settled once the first row has been yielded. `note` is called with
    what the user should know.
    """

    def __init__(
        self,
        pipe: io.BufferedIOBase,
        columns: Columns,
        missing: Iterable[str] = (),
        note: Callable[[str], None] = lambda text: None,
        source: str = "stdin",
    ) -> None:
        self.time_name: str | None = None
        self.has_target = False
        self._pipe = pipe
        self._columns = columns
        self._note = note
        self._source = source
        self._markers = {cells.fold(marker) for marker in (*columns.missing, *missing)}
        self._marked = set(cells.marker_values(self._markers))
        self._separator = ","
        self._decimal: str | None = None
        self._noted_decimal = False

    def batches(self, last_inputs: Sequence[float] | None = None) -> Iterator[list[LiveRow]]:
        """The rows that have arrived, each time before more are waited for.

        `last_inputs` are those of the row before the first, if the stream is being resumed.
        """
        batch: list[LiveRow] = []
        try:
            for row in self._rows(last_inputs):
                if row:
                    batch.append(row)
                elif batch:
                    yield batch
                    batch = []
        except BadInput:
            if batch:
                yield batch  # The rows above a bad one are still answered.
            raise

    def _rows(self, last_inputs: Sequence[float] | None) -> Iterator[LiveRow | None]:
        """Each row, and None before each wait for input and at the end."""
        lines = self._lines()
        if (opening := self._open(filter(None, lines))) is None:
            return
        header, first = opening
        sample = self._split(*first, len(header.names))
        time = self._time_columns(header, sample)
        numeric = [at for at, cell in enumerate(sample) if at not in time and self._may_be_number(cell)]
        inputs, targets = self._columns.locate(header, numeric)
        self.has_target = bool(targets)
        self.time_name = " ".join(header.written[at] or "time" for at in time) or None
        unknown = [math.nan] * len(self._columns.target)
        held = list(last_inputs or [math.nan] * len(inputs))
        used = dict.fromkeys((*inputs, *targets))
        values_filled = 0
        for entry in chain([first], lines):
            if entry is None:
                yield None
                continue
            line, text = entry
            row = self._split(line, text, len(header.names))
            if any(TOTAL.fullmatch(row[at]) for at in (*time, *numeric)):
                self._note(f"{self._source} line {line}: left out a row of totals")
                continue
            if self._decimal is None:
                self._settle_decimal(line, [row[at] for at in used if "." in row[at] or "," in row[at]])
            values = {at: self._number(row[at], line, header.names[at]) for at in used}
            u = [values[at] for at in inputs]
            absent = sum(map(math.isnan, u))
            held = _filled(u, held) if absent else u
            if absent and any(map(math.isnan, held)):
                self._note(f"{self._source} line {line}: left out, with no input to fill from")
                continue
            if absent and not values_filled:
                self._note(f"{self._source} line {line}: a value is missing; filling from earlier rows")
            values_filled += absent
            moment = " ".join(row[at] for at in time) if time else None
            yield LiveRow(held, [values[at] for at in targets] or unknown, absent > 0, moment, line)
        if values_filled:
            self._note(f"{self._source}: filled {count(values_filled, 'missing value')} from earlier rows")

    def _lines(self) -> Iterator[Line | None]:
        """Each line that is neither blank nor a comment, and None before each wait and at the end."""
        utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        number = 0
        unfinished = ""
        ended = False
        while not ended:
            received = self._pipe.read1(_READ_BYTES)
            ended = not received
            texts = (unfinished + decoder.decode(received, final=ended)).split("\n")
            unfinished = "" if ended else texts.pop()
            for text in texts:
                number += 1
                self._check_length(number, text)
                content = text.lstrip("\ufeff")
                if content.strip(" \t,;") and not COMMENT.match(content):
                    yield number, content
            self._check_length(number + 1, unfinished)
            yield None

    def _check_length(self, line: int, text: str) -> None:
        if len(text) > LONGEST_LINE:
            raise BadInput(f"{self._source} line {line} is longer than {LONGEST_LINE:,} characters")

    def _open(self, lines: Iterator[Line]) -> tuple[Header, Line] | None:
        """Read up to the first row of data. The header is the last row of words above it."""
        above: list[Line] = []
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
        names = headers[-1] if headers else [""] * len(row)
        aliases = headers[-2] if len(headers) > 1 else []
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
            row = next(csv.reader([text], delimiter=self._separator, skipinitialspace=True))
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

    def _settle_decimal(self, line: int, marked: list[str]) -> None:
        """Take the decimal mark from the first row that shows it, given its cells that hold a mark."""
        self._decimal = cells.decimal_mark(marked)
        ambiguous = [cell for cell in marked if "." in cell and cells.number(cell) is not None]
        if ambiguous and self._decimal is None and self._separator == ";" and not self._noted_decimal:
            self._noted_decimal = True
            self._note(f"{self._source} line {line}: the point in {ambiguous[0]} is read as a decimal point")

    def _number(self, cell: str, line: int, name: str) -> float:
        if (self._decimal == "." or "." not in cell) and _PLAIN_NUMBER.fullmatch(cell):
            value: float | None = float(cell)
        else:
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

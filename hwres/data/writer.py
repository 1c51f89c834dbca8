"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any

import msgspec
import numpy as np

from hwres.arrays import Array
from hwres.files import PathLike, atomic_write, growing_file

# Where a spreadsheet may start a formula: before -, +, = or @, unless the text is just a signed number.
# Some spreadsheets also start a cell after a semicolon, a tab or a line break.
_FORMULA = re.compile(r"""(?:\A|(?<=[;\t\n]))(?![-+]\d*[.,]?\d+(?:[eE][-+]?\d+)?\Z)(?=[\s"]*[-+=@])""")
_BLOCK_ROWS = 65536  # formatted at once, which bounds the memory used


class CsvWriter:
    """Writes rows to an open text file, under `header` if there is one.

    None and NaN are empty cells, truth values are 1 and 0, and numbers lose no digits.
    """

    def __init__(self, file: IO[str], header: Sequence[str] = ()) -> None:
        self._file = file
        self._writer = csv.writer(file, lineterminator="\n")
        if header:
            self.row(header)

    def row(self, values: Iterable[object]) -> None:
        """Write one row and flush it, for a reader that is waiting."""
        self._writer.writerow(map(_cell, values))
        self._file.flush()

    def block(self, columns: Sequence[Array | Sequence[Any]]) -> None:
        """Write many rows, given as columns of equal length, and flush them."""
        for start in range(0, max(map(len, columns)), _BLOCK_ROWS):
            cells = [_cells(column[start : start + _BLOCK_ROWS]) for column in columns]
            self._writer.writerows(zip(*cells, strict=True))
        self._file.flush()


@contextmanager
def write_csv(path: PathLike, header: Sequence[str] = (), *, live: bool = False) -> Iterator[CsvWriter]:
    """A writer to `path`, or to stdout for `-`.

    The file appears when the block succeeds. With `live` it grows in place instead, so that others can
    follow it and an interruption keeps the rows so far.
    """
    if str(path) == "-":
        yield CsvWriter(sys.stdout, header)
    elif live:
        with growing_file(path) as file, io.TextIOWrapper(file, encoding="utf-8", newline="") as text:
            if os.path.isfile(path):
                file.truncate(0)
            yield CsvWriter(text, header)
    else:
        with atomic_write(path) as text:
            yield CsvWriter(text, header)


def _cell(value: object) -> str | int:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return repr(value) if math.isinf(value) else _spelled([value])[0]
    if isinstance(value, int):
        return int(value)
    return "" if value is None else _as_text(str(value))


def _cells(column: Array | Sequence[Any]) -> Sequence[str | int]:
    """`_cell` for each value, but quicker for an array of numbers."""
    if not isinstance(column, np.ndarray):
        return list(map(_cell, column))
    values: list[Any] = column.tolist()
    if column.dtype.kind == "b":
        return ["1" if value else "0" for value in values]
    if column.dtype.kind in "iuf" and math.inf not in values and -math.inf not in values:
        return _spelled(values)
    return list(map(_cell, values))


@lru_cache(maxsize=1024)  # A column of names repeats a few of them.
def _as_text(text: str) -> str:
    """With an apostrophe before each formula, and with line breaks that the csv module quotes."""
    return _FORMULA.sub("'", text.replace("\r\n", "\n").replace("\r", "\n"))


def _spelled(numbers: list[float]) -> list[str]:
    """The shortest spelling of each that reads back the same, several times as fast as `repr`."""
    return msgspec.json.encode(numbers)[1:-1].replace(b"null", b"").decode().split(",")

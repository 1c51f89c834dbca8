"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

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
from numpy.typing import NDArray

from hwres.files import PathLike, atomic_write, growing_file

# A spreadsheet runs a cell that begins with one of these, unless it is just a signed number.
_FORMULA = re.compile(r"(?![-+]\d*[.,]?\d+([eE][-+]?\d+)?\Z)(\s*[-+=@]|[\t\r])")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_BLOCK = 65536  # rows formatted at once, which bounds the memory used


def cell(value: object) -> str:
    """A value as CSV. None and NaN are empty, truth values are 1 and 0, and numbers lose no digits."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return repr(value) if math.isinf(value) else _numbers([value])[0]
    if isinstance(value, int):
        return str(int(value))
    return _text("" if value is None else str(value))


@lru_cache(maxsize=1024)  # a column of names repeats a few of them
def _text(text: str) -> str:
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


class CsvWriter:
    """Writes rows to an open text file, under `header` if there is one."""

    def __init__(self, file: IO[str], header: Sequence[str] = ()) -> None:
        self._file = file
        if header:
            self.row(header)

    def row(self, values: Iterable[object]) -> None:
        """Write one row and flush it, for a reader that is waiting."""
        self._file.write(",".join(map(cell, values)) + "\n")
        self._file.flush()

    def block(self, columns: Sequence[NDArray[Any] | Sequence[Any]]) -> None:
        """Write many rows, given as columns of equal length, and flush them."""
        for start in range(0, max(map(len, columns)), _BLOCK):
            texts = [_cells(column[start : start + _BLOCK]) for column in columns]
            self._file.write("\n".join(map(",".join, zip(*texts, strict=True))) + "\n")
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


def _cells(column: NDArray[Any] | Sequence[Any]) -> list[str]:
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "biuf" or np.isinf(column).any():
        return list(map(cell, column))
    return _numbers((column.view(np.uint8) if column.dtype == bool else column).tolist())


def _numbers(values: list[float]) -> list[str]:
    """The shortest spelling of each that reads back the same, several times as fast as `repr`."""
    return msgspec.json.encode(values)[1:-1].replace(b"null", b"").decode().split(",")

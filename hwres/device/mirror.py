"""What a device's model memory holds, as far as the host knows, so that a load writes only what differs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hwres.arrays import Wide
from hwres.compiler.image import CONFIG_ROWS, TANH_ROWS, Image
from hwres.protocol.codes import encode
from hwres.protocol.driver import Driver
from hwres.protocol.table import Column

Place = tuple[int, int]  # column and row of model memory
_UNKNOWN = -1
_BRIDGED_GAP = 6  # unchanged words that cost less to send again than a new request does


@dataclass(frozen=True)
class Upset:
    """A code word of model memory that has changed since it was last written or read."""

    column: int
    row: int
    expected: int
    read: int


OnUpsets = Callable[[list[Upset]], None] | None  # told of each column that is read back changed


class MemoryMirror:
    """Starts out knowing nothing. `write` sends words to a column of the device, from a row on."""

    def __init__(self, driver: Driver, write: Callable[[int, int, Wide], None]) -> None:
        self._driver = driver
        self._write = write
        self._words = np.full((driver.hardware.model_columns, driver.hardware.words), _UNKNOWN, np.int64)

    def write(self, image: Image) -> None:
        for column, words in enumerate(self._summed(image)):
            wanted, used = image.memory[column, : len(words)], image.used[column, : len(words)]
            stale = np.flatnonzero((words == _UNKNOWN) | (used & (words != wanted)))
            runs = np.split(stale, np.flatnonzero(np.diff(stale) > _BRIDGED_GAP) + 1) if len(stale) else []
            for run in runs:
                rows = slice(int(run[0]), int(run[-1]) + 1)
                words[rows] = np.where(used[rows] | (words[rows] == _UNKNOWN), wanted[rows], words[rows])
                self._write(column, rows.start, words[rows])

    def commit(self, image: Image) -> bool:
        rows = image.memory.shape[1]
        return self._driver.commit(np.array([np.resize(words, rows) for words in self._summed(image)]))

    def corrupted(self, image: Image, on_upsets: OnUpsets) -> dict[Place, int]:
        wrong: dict[Place, int] = {}
        for column, words in enumerate(self._summed(image)):
            self._read_back(column, words, on_upsets)
            errors = (words ^ image.memory[column, : len(words)]) * image.used[column, : len(words)]
            wrong |= {(column, int(row)): int(errors[row]) for row in np.flatnonzero(errors)}
        return wrong

    def scan(self, background: int, on_upsets: OnUpsets) -> bool:
        complete = True
        for column in range(Column.TANH, len(self._words)):
            words = self._words[column, : TANH_ROWS if column == Column.TANH else None]
            known = int((words != _UNKNOWN).sum())  # loads write from row 0 on
            self._read_back(column, words[:known], on_upsets)
            if known < len(words):
                filling = encode(self._driver.hardware, column, np.full(len(words) - known, background))
                self._write(column, known, filling)
                words[known:] = filling
                complete = False
        return complete

    def _read_back(self, column: int, words: Wide, on_upsets: OnUpsets) -> None:
        """Bring `words`, the start of a column, up to date."""
        read = self._driver.read(column, 0, len(words))
        if on_upsets and len(changed := np.flatnonzero(read != words)):
            # An SEU in the read path corrupts only one read, so a word counts if two reads agree.
            first = int(changed[0])
            count = int(changed[-1]) - first + 1
            again = self._driver.read(column, first, count)[changed - first]
            read[changed] = np.where(again == read[changed], again, words[changed])
            if rows := np.flatnonzero(read != words).tolist():
                on_upsets([Upset(column, row, int(words[row]), int(read[row])) for row in rows])
        words[:] = read

    def _summed(self, image: Image) -> list[Wide]:
        """Views of the columns, each as long as the part of it that COMMIT sums."""
        lengths = [CONFIG_ROWS, TANH_ROWS, *[image.memory.shape[1]] * (len(self._words) - 2)]
        return [words[:length] for words, length in zip(self._words, lengths, strict=True)]

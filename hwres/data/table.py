"""A table as it was read: its columns by name or number, as numbers or text, and where each row came from."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hwres.arrays import Array, Flags, Floats, Wide
from hwres.data import arrow, cells
from hwres.data.header import Header
from hwres.errors import BadInput

MAX_ROWS = 10_000_000
MAX_COLUMNS = 4096
_SAMPLE = 200


def check_size(source: str, rows: int, columns: int = 0) -> None:
    """Refuse a table past the limits."""
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise BadInput(f"{source} has {count:,} {what}, and the limit is {limit:,}")


@dataclass(frozen=True)
class Table:
    """Cells are converted only when asked for, so a flaw in a column that is not used does no harm.

    A column is given by its index, or by a string: its name, or its number counted from 1.
    """

    header: Header
    cells: tuple[arrow.Column, ...]
    lines: Wide  # each row's line or row number in the file
    place: str = "line"
    missing: tuple[str, ...] = ()  # the user's markers, beside the usual ones
    decimal: str | None = "."  # None if the first rows do not tell
    separator: str = ","
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def source(self) -> str:
        """The file's name, for messages."""
        return self.header.source

    @property
    def names(self) -> tuple[str, ...]:
        """A distinct name for each column: its number where the file gives none."""
        return self.header.names

    def where(self, row: int) -> str:
        """A row's place, for messages."""
        return f"{self.source} {self.place} {self.lines[row]}"

    def texts(self, column: int | str) -> arrow.Column:
        """A column's cells as stripped text, in Arrow."""
        try:
            return pc.utf8_trim_whitespace(self.cells[self._index(column)].cast(pa.large_string()))
        except pa.ArrowException:
            raise BadInput(f"{self._label(column)} holds neither numbers nor text") from None

    def absent(self, column: int | str) -> Flags:
        """Which of a column's cells are empty or hold a marker for no value."""
        texts = self.texts(column)
        markers = "|".join([cells.MISSING, *(re.escape(marker.strip()) for marker in self.missing)])
        return arrow.matches(texts, markers) | arrow.flags(texts.is_null())

    def sample(self, column: int | str) -> list[str]:
        """Some of a column's cells that are not missing, from all along it."""
        stored = self.cells[self._index(column)]
        if pa.types.is_nested(stored.type) or pa.types.is_binary(stored.type):
            return []
        spread = stored.take(arrow.from_numpy(np.arange(0, len(self), max(len(self) // _SAMPLE, 1))))
        texts = (text.strip() for text in spread.drop_null().cast(pa.large_string()).to_pylist())
        return [text for text in texts if not cells.is_missing(text) and text not in self.missing]

    def is_numeric(self, column: int | str) -> bool:
        """Whether most of a column's values are numbers."""
        sample = self.sample(column)
        count = sum(cells.number(text) is not None or cells.number(text, ",") is not None for text in sample)
        return 2 * count > len(sample)

    def numbers(self, column: int | str) -> Floats:
        """A column's values, NaN where missing. Anything else that is not a finite number is an error."""
        stored = self.cells[self._index(column)]
        typed = pa.types.is_floating(stored.type) or pa.types.is_integer(stored.type)
        values = arrow.floats(stored) if typed else self._parse(column)
        values[np.isin(values, cells.marker_values(self.missing))] = np.nan
        if (infinite := np.flatnonzero(np.isinf(values))).size:
            raise BadInput(cells.not_finite(self.where(infinite[0]), self.names[self._index(column)]))
        return values

    def _parse(self, column: int | str) -> Floats:
        texts = self.texts(column)
        decimal = self.decimal or self._own_decimal(column)
        # Arrow reads plain numbers at once. What it refuses is read below, once for each distinct text.
        plain = texts if decimal == "." else pc.replace_substring(texts, ",", ".")
        quick = decimal == "." or not pc.any(pc.match_substring(texts, ".")).as_py()
        if quick and (values := _plain_numbers(plain)) is not None:
            return values
        values = np.full(len(self), np.nan)
        present = ~self.absent(column)
        if quick and (found := _plain_numbers(arrow.select(plain, present))) is not None:
            values[present] = found
            return values
        distinct, codes = arrow.distinct(arrow.select(texts, present))
        decimal = cells.decimal_mark(distinct[:_SAMPLE]) or decimal
        parsed = []
        for code, text in enumerate(distinct):
            if (value := cells.number(text, decimal)) is None:
                row = np.flatnonzero(present)[np.argmax(codes == code)]
                raise BadInput(cells.not_a_number(self.where(row), self.names[self._index(column)], text))
            parsed.append(value)
        values[present] = np.array(parsed)[codes]
        return values

    def _own_decimal(self, column: int | str) -> str:
        """The decimal mark of a column in a file whose first rows would do for either."""
        texts = self.texts(column)
        commas, points = (arrow.matches(texts, rf"[-+]?[1-9]\d?\d?{mark}\d\d\d") for mark in (",", r"\."))
        others = arrow.select(texts, arrow.matches(texts, ".*[.,].*") & ~commas & ~points)
        if decimal := cells.decimal_mark(others[:_SAMPLE].to_pylist()):
            return decimal
        # Semicolons go with decimal commas, and other separators with points. The other mark may well
        # group thousands.
        usual, doubtful = (",", points) if self.separator == ";" else (".", commas)
        if doubtful.any():
            row = int(np.argmax(doubtful))
            raise BadInput(
                f"{self.where(row)}: {texts[row].as_py()!r} in column {self.names[self._index(column)]!r} "
                "may have decimals or thousands; save it without thousands separators or with more decimals"
            )
        return usual

    def _index(self, column: int | str) -> int:
        return self.header.index(column) if isinstance(column, str) else column

    def _label(self, column: int | str) -> str:
        return f"{self.source}: column {self.names[self._index(column)]!r}"


def _plain_numbers(texts: arrow.Column) -> Array | None:
    try:
        return arrow.floats(texts)
    except pa.ArrowInvalid:
        return None

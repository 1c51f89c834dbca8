"""Finding the table in a file's first rows: its separator, its header and where its data starts."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hwres.data.cells import is_missing, is_value, number

BLANKS = " "  # as a separator: any run of spaces and tabs
COMMENT = re.compile(r"\s*(#(?![\w/]+[!?]|N/A)|```|//|% )")
TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|average|mean", re.IGNORECASE)
_UNIT = re.compile(r"[\[(].*[\])]|.?|.*[°%/].{0,3}")


@dataclass(frozen=True)
class TextRecord:
    """A row's stripped cells, and the lines of the file that it begins and ends on, counted from 1."""

    cells: list[str]
    first: int
    last: int


@dataclass(frozen=True)
class TextLayout:
    """`names` is empty without a header. `aliases` is the header's other row, if it has two."""

    width: int
    names: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    header_line: int = 0
    skip: int = 0  # lines above the data


def split(lines: Iterable[str], separator: str) -> Iterator[TextRecord]:
    """The records of some lines, leaving out those with nothing in them."""
    if separator == BLANKS:
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first = 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield TextRecord(cells, first, reader.line_num)
        first = reader.line_num + 1


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts most lines into the same number of cells.

    csv.Sniffer will not do: it fails on title rows, and takes decimal commas for separators.
    """
    lines = [line for line in lines if line.strip() and not COMMENT.match(line)]
    for separator in ("\t", ";", "|", ",", BLANKS):
        rows = [record.cells for record in split(lines, separator)]
        width = _usual_width(rows)
        # One name over rows such as 12,5 is a single column with decimal commas.
        if separator == "," and width == 2 and len(rows[0]) == 1 and all(map(_is_comma_number, lines[1:])):
            return ";"
        if width < 2 or sum(len(row) > 1 for row in rows) * 2 <= len(rows):
            continue
        if separator == BLANKS and all(number(cell) is None for cell in rows[-1]):
            continue
        return separator
    return ","


def find_layout(records: Sequence[TextRecord]) -> TextLayout:
    """The layout of a table whose first records, comments included, are given."""
    rows = [record for record in records if not COMMENT.match(record.cells[0])]
    if not rows:
        return TextLayout(0)
    width = _usual_width([row.cells for row in rows])
    full = [row for row in rows if len(row.cells) == width]
    lower = [row.cells for row in full[-max(1, len(full) // 3) :]]  # titles may outnumber a few rows of data
    valued = [index for index, cells in enumerate(zip(*lower, strict=True)) if _holds_values(cells)]
    # `valued` lists the columns that hold numbers or dates.
    if not valued:
        return _headed(width, [full[0]])
    data = next((row for row in full if _is_data(row.cells, valued)), full[-1])
    if _counts_columns(data.cells, lower):
        return _headed(width, [data])
    above = [row for row in rows if row.first < data.first and 2 * _used_width(row.cells) > len(valued)]
    if headers := [row for row in above if _is_header(row.cells, valued)]:
        if len(headers) > 1 and _is_damaged_data(headers[-1], headers[-2]):
            headers.pop()
        return _headed(width, headers[-2:])
    start = data.first
    for row in reversed(above):  # rows with missing or damaged cells are data too
        if len(row.cells) == width:
            start = row.first
    return _commented_header(width, records, start) or TextLayout(width, skip=start - 1)


def _is_comma_number(line: str) -> bool:
    return is_missing(line.strip()) or number(line, ",") is not None


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in reversed(rows))  # a tie goes to the later rows
    return max(widths, key=widths.__getitem__, default=0)


def _used_width(cells: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _holds_values(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells[-20:] if not is_missing(cell)]
    return 2 * sum(map(is_value, present)) > len(present)


def _is_data(cells: Sequence[str], valued: Sequence[int]) -> bool:
    present = [cells[index] for index in valued if not is_missing(cells[index])]
    return 2 * len(present) > len(valued) and all(map(is_value, present))


def _is_header(cells: Sequence[str], valued: Sequence[int]) -> bool:
    """Words over the columns of values, or a word and then whole numbers, as in `time,1,2,3`."""
    present = [cells[index] for index in valued if index < len(cells) and not is_missing(cells[index])]
    words = [cell for cell in present if not is_value(cell)]
    return 2 * len(words) >= len(present) > 0 or (words == cells[:1] and all(map(str.isdigit, present[1:])))


def _is_damaged_data(row: TextRecord, header: TextRecord) -> bool:
    """Whether a row of words under a full header is `about 12.5` rather than names or units."""
    full = header.last + 1 == row.first and len(header.cells) == len(row.cells) and all(header.cells)
    return full and any(is_value(cell) or re.search(r"(^| )\d+[.,]\d", cell) for cell in row.cells)


def _counts_columns(cells: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether a row is the 0, 1, 2 that pandas writes over unnamed columns, which their data is unlike."""
    labels = list(cells[1:] if cells[0] == "" else cells)
    counted = labels == [str(index) for index in range(len(labels))]
    return counted and len(labels) > 1 and not any(row[-1].lstrip("-").isdigit() for row in rows)


def _headed(width: int, rows: Sequence[TextRecord]) -> TextLayout:
    """Of two rows of words, one may hold groups or units: the names are the more distinct and wordy."""

    def merit(row: TextRecord) -> tuple[int, int]:
        return len(set(row.cells) - {""}), -sum(_UNIT.fullmatch(cell) is not None for cell in row.cells)

    if rows[0].last + 1 != rows[-1].first or len(rows[0].cells) != len(rows[-1].cells):
        rows = rows[-1:]
    header, *other = sorted(rows, key=merit)[::-1]
    aliases = tuple(other[0].cells) if other else ()
    return TextLayout(width, tuple(header.cells), aliases, header.first, rows[-1].last)


def _commented_header(width: int, records: Sequence[TextRecord], start: int) -> TextLayout | None:
    """The header that numpy.savetxt and many loggers write behind a `#`."""
    for record in records:
        if record.last == start - 1 and record.cells[0].startswith("#"):
            first = record.cells[0].lstrip("# ")
            names = [first, *record.cells[1:]] if first else record.cells[1:]
            if len(names) == width and not any(map(is_value, names)):
                return TextLayout(width, tuple(names), (), record.first, record.last)
    return None

"""Turning delimited text into a table, keeping each row's line number."""

import csv
import io
import re
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hwres.arrays import Flags, Wide
from hwres.data import arrow, cells
from hwres.data.header import Header
from hwres.data.layout import (
    BLANKS,
    COMMENT,
    TOTAL,
    TextLayout,
    TextRecord,
    find_layout,
    find_separator,
    split,
)
from hwres.data.table import Table, check_size
from hwres.errors import BadInput

_HEAD_LINES = 200  # below any comments: enough to outnumber the title rows


def read_delimited(source: str, text: str, separator: str | None = None) -> Table:
    """The table in `text`, whose lines end in line feeds."""
    head = _head(text)
    try:
        separator = separator or find_separator(head)
        # A quote in a comment must not open a cell that swallows the lines below.
        records = list(split((x.replace('"', "") if COMMENT.match(x) else x for x in head), separator))
    except csv.Error as error:
        raise BadInput(f"{source} is not a table: {error}") from None
    check_size(source, 0, max((len(record.cells) for record in records), default=0))
    layout = find_layout(records)
    if not layout.width:
        raise BadInput(f"{source} is empty")
    body = text[sum(map(len, head[: layout.skip])) :]
    if not body.strip():
        raise BadInput(f"{source} has no rows of data")
    if separator == BLANKS:
        body = "\n".join(" ".join(line.split()) for line in body.split("\n"))
    columns, lines = _parse(source, body, separator, layout)
    keep = _has_data(columns)
    if not keep.any():
        raise BadInput(f"{source} has no rows of data")
    notes = []
    above = sum(record.last <= layout.skip and not COMMENT.match(record.cells[0]) for record in records)
    header_rows = 1 if layout.names else 0
    if above > header_rows:
        notes.append(f"{source}: the data begins on line {lines[np.argmax(keep)]}")
    last = int(np.flatnonzero(keep)[-1])
    if (empty := np.flatnonzero(~keep[np.argmax(keep) : last]) + np.argmax(keep)).size:
        notes.append(f"{source} line {lines[empty[0]]}: left out rows with no values, {empty.size:,} in all")
    if _is_total(columns, last):
        keep[last] = False
        notes.append(f"{source} line {lines[last]}: left out a row of totals")
    data = [record for record in records if record.first > layout.skip]
    return Table(
        _header(source, layout, data),
        tuple(arrow.select(column, keep) for column in columns),
        lines[keep],
        decimal=cells.decimal_mark(cell for record in data[:20] for cell in record.cells),
        separator=separator,
        notes=tuple(notes),
    )


def _head(text: str) -> list[str]:
    head = []
    rows = 0
    for line in re.finditer(r".*\n|.+", text):
        head.append(line[0])
        rows += not COMMENT.match(line[0]) and bool(line[0].strip())
        if rows == _HEAD_LINES:
            break
    return head


def _header(source: str, layout: TextLayout, data: list[TextRecord]) -> Header:
    """Names are used only if there is one for each column, since otherwise any of them may be shifted."""
    names = layout.names
    width = layout.width
    spare = any(any(record.cells[len(names) :]) for record in data)
    if names and (spare or any(names[width:])):
        flaw = (
            f"{source} line {layout.header_line}: the header names {len(names)} columns but the rows have "
            f"{width}, so no name can be trusted"
        )
        return Header.of(source, [""] * width, flaw=flaw)
    return Header.of(source, (*names, *[""] * width)[:width], layout.aliases)


def _parse(source: str, body: str, separator: str, layout: TextLayout) -> tuple[list[arrow.Column], Wide]:
    """Every row of the right width, as text, and the line that each begins on."""
    skipped: list[int] = []
    refused: list[pyarrow.csv.InvalidRow] = []

    def on_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        if "\n" not in row.text and (COMMENT.match(row.text) or not row.text.strip(f'{separator} \t"\x1a')):
            skipped.append(row.number - 1)
            return "skip"
        refused.append(row)
        return "error"

    quoted = '"' in body
    if quoted and separator not in " \t":  # Arrow, unlike csv, takes a quote after a space for text
        body = body.replace(f'{separator} "', f'{separator}"')
    names = [str(index) for index in range(layout.width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode() + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),  # threads lose row numbers
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=on_invalid_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not refused:
            raise BadInput(f"{source} has a quote that is never closed, or a row of over 1 MB") from None
        row = refused[0]
        reader = csv.reader(io.StringIO(body), delimiter=separator)
        for _ in islice(reader, row.number - 1):
            pass
        raise BadInput(
            f"{source} line {layout.skip + reader.line_num + 1} has {row.actual_columns} cells where other "
            f"rows have {layout.width}: {row.text[:60]!r}"
        ) from None
    columns = [column.combine_chunks() for column in table.columns]
    lines = np.delete(np.arange(len(table) + len(skipped)), skipped) + layout.skip + 1
    for column in columns if quoted else ():
        breaks = np.from_dlpack(pc.count_substring(column, "\n"))
        lines[1:] += np.cumsum(breaks)[:-1]
        if breaks.max(initial=0) and column[-1].as_py().endswith("\n"):
            raise BadInput(f"{source} line {lines[-1]} opens a quote that is never closed")
    return columns, lines


def _has_data(columns: list[arrow.Column]) -> Flags:
    """Which rows are neither blank nor comments that happen to have the right number of separators."""
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        blank[blank] = arrow.floats(pc.utf8_length(pc.utf8_trim_whitespace(arrow.select(column, blank)))) == 0
    return ~blank & ~arrow.matches(columns[0], r"#( .*)?|```.*")


def _is_total(columns: list[arrow.Column], row: int) -> bool:
    """Whether the last row has a word such as Total that is not simply one of its column's values."""
    words = [(column, column[row].as_py().strip()) for column in columns]
    return row > 0 and any(
        TOTAL.fullmatch(word) and arrow.matches(column, re.escape(word)).sum() == 1 for column, word in words
    )

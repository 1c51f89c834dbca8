"""What a cell of text means: a number, a missing value, a date or a word."""

import math
import re
import unicodedata
from collections.abc import Iterable

# What spreadsheets, loggers and languages write where there is no value.
MISSING = r"|-+|–|—|\?|\.|n/?a|<na>|-?nan|nat|null|none|#n/a|#div/0!|#value!|#ref!|#num!|#name\?|#null!"  # noqa: RUF001
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
DATE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)|\d{4}-\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ](\d{{4}}|\d\d)|{_MONTH}[- ](\d\d?,? )?\d{{4}})([ _T,].*)?"
)
TIME_OF_DAY = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?|\d\d\.\d\d\.\d\d"

_MISSING = re.compile(MISSING, re.IGNORECASE)
MOMENT = re.compile(f"{DATE}|{TIME_OF_DAY}", re.IGNORECASE)
_NUMBER = {
    ".": re.compile(r"[-+]?([1-9]\d{0,2}([, ']\d{3})+|\d*)(\.\d*)?(e[-+]?\d+)?"),
    ",": re.compile(r"[-+]?([1-9]\d{0,2}([. ']\d{3})+|\d*)(,\d*)?(e[-+]?\d+)?"),
}
_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "+inf": math.inf, "-inf": -math.inf}


def fold(name: str) -> str:
    """A name without the differences of case, accent encoding and spacing that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_missing(cell: str) -> bool:
    """Whether a stripped cell is one of the usual markers for no value."""
    return _MISSING.fullmatch(cell) is not None


def number(cell: str, decimal: str = ".") -> float | None:
    """The number that a cell spells with this decimal mark, or None."""
    text = fold(cell).replace("\N{MINUS SIGN}", "-").replace("infinity", "inf")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if not _NUMBER[decimal].fullmatch(text):
        return _WORDS.get(text)
    try:
        return float(text.translate(_PLAIN[decimal]))
    except ValueError:  # the pattern lets through a sign or a mark without digits
        return None


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a time, and so not a column's name."""
    return number(cell) is not None or number(cell, ",") is not None or MOMENT.fullmatch(cell) is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells readable in only one way use. None if, like 1,234, all can be read in both."""
    votes = sum((number(cell, ",") is None) - (number(cell, ".") is None) for cell in cells)
    return None if votes == 0 else "." if votes > 0 else ","


def marker_values(markers: Iterable[str]) -> list[float]:
    """The numbers among the user's markers, so that -200 also marks -200.0 and -200,0."""
    values = (number(marker, decimal_mark([marker]) or ".") for marker in markers)
    return [value for value in values if value is not None]


def not_a_number(where: str, column: str, cell: str) -> str:
    """The message for a cell that should have been a number."""
    return (
        f"{where}: {cell[:40]!r} in column {column!r} is not a number; "
        "if it stands for no value, name it with --missing"
    )


def not_finite(where: str, column: str) -> str:
    """The message for an infinite cell."""
    return f"{where}: column {column!r} is infinite; if that stands for no value, use --missing inf"

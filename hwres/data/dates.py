"""Reading a column of dates and times of day, however they are spelt, as seconds since 1970."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hwres.arrays import Floats
from hwres.data import arrow

_DAY = 86400
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
# Month first wins a tie with day first, as in pandas.
_ORDERS = ("Ymd", "mdY", "dmY", "mdy", "dmy", "dbY", "bdY", "dBY", "BdY", "dby", "Ym", "bY", "BY")
_DATE = r"^([^\W_]+[-/. ]+[^\W_]+(?:[-/., ]+\d{1,4})?)"
_TIME = re.compile(
    r"[ ,_T]*(\d\d?)[-.:](\d\d)(?:[-.:](\d\d(?:[.,]\d+)?))? ?([AP]M)? ?(?:Z|UTC|GMT|([-+])(\d\d):?(\d\d)?)?",
    re.I,
)


@dataclass(frozen=True)
class Dates:
    """`seconds` is NaN where a text has another form than the rest. `format` writes dates in their form.

    If either day or month could have come first, `guess` says which was taken: "day" or "month".
    """

    seconds: Floats
    format: str
    guess: str = ""


def read_dates(texts: arrow.Column) -> Dates:
    """Dates, with or without times, in the order of day and month that fits all and spaces them best."""
    if (seconds := _iso_seconds(texts)) is not None:
        return Dates(seconds, _format(texts[0].as_py(), "YmdHMSf"))
    # A long series has few distinct days and times of day, so each is read once.
    days = pc.replace_substring_regex(texts, _DATE + ".*", r"\1")
    hours = pc.replace_substring_regex(texts, _DATE, "")
    clock, (dates, codes) = _each_distinct(hours, _time_of_day), arrow.distinct(days)
    first = dates[0]
    readings = {
        order: np.array([_midnight(date, order) for date in dates])[codes] + clock
        for order in _ORDERS
        if not np.isnan(_midnight(first, order))
    }
    if not readings:
        return Dates(np.full(len(texts), np.nan), "")
    best, *others = sorted(readings, key=lambda order: _unevenness(readings[order]))
    ambiguous = any(np.isfinite(readings[x]).all() and (readings[x] != readings[best]).any() for x in others)
    form = _format(first, best) + _format(pc.max(hours).as_py().upper().rstrip(" APM"), "HMSf")
    return Dates(readings[best], form, ("day" if best[0] == "d" else "month") if ambiguous else "")


def read_times_of_day(texts: arrow.Column) -> Dates:
    """Times without dates, taken to pass midnight whenever they fall by more than half a day."""
    seconds = _each_distinct(texts, _time_of_day)
    midnights = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -_DAY / 2)
    return Dates(seconds + _DAY * midnights, _format(texts[0].as_py().upper().rstrip(" APM"), "HMSf"))


def _iso_seconds(texts: arrow.Column) -> Floats | None:
    for unit, per_second in (("us", 1e6), ("ns", 1e9)):
        for zone in (None, "UTC"):
            try:
                for part in (texts[:1], texts):  # Arrow is slow to fail on a whole column
                    moments = part.cast(pa.timestamp(unit, zone))
            except pa.ArrowInvalid:
                continue
            return arrow.floats(moments.cast(pa.int64())) / per_second
    return None


def _each_distinct(texts: arrow.Column, read: Callable[[str], float]) -> Floats:
    distinct, codes = arrow.distinct(texts)
    return np.array([read(text) for text in distinct])[codes]


def _midnight(text: str, order: str) -> float:
    try:
        day = datetime.strptime(" ".join(_TOKEN.findall(text)), " ".join(f"%{field}" for field in order))
    except ValueError:
        return np.nan
    fields_fit = len(_TOKEN.findall(text)) == len(order)
    return day.replace(tzinfo=UTC).timestamp() if fields_fit else np.nan


def _time_of_day(text: str) -> float:
    """Seconds after midnight UTC. Spreadsheets leave the time out at midnight."""
    if not (found := _TIME.fullmatch(text)):
        return np.nan if text else 0.0
    hour, minute, second, meridiem, sign, zone_hour, zone_minute = found.groups("")
    hours = int(hour) % 12 + 12 * (meridiem.upper() == "PM") if meridiem else int(hour)
    zone = int(f"{sign}1") * (60 * int(zone_hour or 0) + int(zone_minute or 0))
    return 60 * (60 * hours + int(minute) - zone) + float(second.replace(",", ".") or 0)


def _unevenness(seconds: Floats) -> tuple[int, float]:
    steps = np.abs(np.diff(seconds))
    steps = steps[steps > 0]
    return int(np.isnan(seconds).sum()), float(steps.max() / np.median(steps)) if steps.size else 1.0


def _format(example: str, fields: str) -> str:
    """The strftime format of `example`, whose numbers and month are `fields`. A zone becomes UTC's Z."""
    local = re.sub(r"(:\d\d(?:[.,]\d+)?) ?(?:Z|UTC|GMT|[-+]\d\d:?\d?\d?)$", r"\1", example)
    codes = iter(fields)
    form = re.sub(r"\d+|[^\W\d_]{3,}", lambda _: "%" + next(codes, "%"), local)
    return form if local == example else f"{form}Z"

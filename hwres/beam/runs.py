"""A run sheet, and what the logs hold for each of its runs: events, and the share of the run watched."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from hwres import checks
from hwres.errors import BadInput
from hwres.records.beam import Entry, Setup, read_log

# What is counted, and what that means.
CLASSES = {
    "memory": "upset words of model memory",
    "error": "steps with a wrong state or output",
    "alarm": "steps with an alarm and no wrong value",
    "burst": "runs of adjacent wrong words",
    "hang": "hangs and resets",
    "wrong": "times that wrong rows were delivered as valid",
}
MAX_RUNS = 10_000


@dataclass(frozen=True)
class Run:
    """One exposure. Without `start` and `end`, the beam is taken to be on for the whole of the log."""

    name: str
    log: Path
    fluence: float  # particles / cm^2
    let: float | None = None  # MeV cm^2 / mg
    start: datetime | None = None
    end: datetime | None = None

    def __post_init__(self) -> None:
        checks.real(f"the fluence of run {self.name}", self.fluence, 1, 1e30)
        if self.let is not None:
            checks.real(f"the LET of run {self.name}", self.let, 0, 1000, above=True)
        if (self.start is None) != (self.end is None):
            raise BadInput(f"run {self.name} needs both a start and an end, or neither")
        if self.start and self.end and self.end <= self.start:
            raise BadInput(f"run {self.name} does not end after it starts")


@dataclass(frozen=True)
class Tally:
    """`events` and `watched` have a value for each of CLASSES."""

    run: Run
    setup: Setup
    seconds: float
    events: dict[str, int]
    watched: dict[str, float]  # the share of the run in which such an event would have been counted
    multi_bit: int  # of the memory events
    corrected: int
    reach: tuple[float, float]  # the time that the events come from, which scans widen


def read_sheet(path: Path, missing: list[str] | None = None) -> list[Run]:
    """A table with the columns log and fluence, and perhaps run, let, start and end."""
    from hwres.data.reader import read_table

    table = read_table(path, missing)
    if len(table) > MAX_RUNS:
        raise BadInput(f"{path} has {len(table):,} runs, and the limit is {MAX_RUNS:,}")

    def texts(name: str) -> list[str]:
        if name != "log" and table.header.find(name) is None:
            return [""] * len(table)
        return [text or "" for text in table.texts(name).to_pylist()]

    logs, fluences = texts("log"), table.numbers("fluence").tolist()
    # A misspelt or annotated heading would silently pool the runs, or misplace their events.
    for name in ("let", "start", "end"):
        like = [each for each in table.names if re.search(f"(?<![a-z]){name}", each.lower())]
        if like and table.header.find(name) is None:
            raise BadInput(f"{path}: name the column {like[0]!r} just {name!r}")
    lets = [math.nan] * len(table) if table.header.find("let") is None else table.numbers("let").tolist()
    runs = []
    for row, (name, start, end) in enumerate(zip(texts("run"), texts("start"), texts("end"), strict=True)):
        if not logs[row]:
            raise BadInput(f"{table.where(row)} names no log")
        times = [_time(text, table.where(row)) if text else None for text in (start, end)]
        let = None if math.isnan(lets[row]) else lets[row]
        runs.append(Run(name or str(row + 1), path.parent / logs[row], fluences[row], let, *times))
    return runs


def _time(text: str, where: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise BadInput(f"{where}: {text!r} is not a time such as 2026-03-01T14:05:00Z") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


@dataclass
class Recording:
    """From one start entry to its last scan or dead time. Times are seconds since 1970."""

    setup: Setup
    ready: float = math.inf  # the first scan
    end: float = -math.inf
    events: list[tuple[float, str]] = field(default_factory=list)
    dead: list[tuple[float, float, str | None]] = field(default_factory=list)
    windows: list[tuple[float, float, list[Entry]]] = field(default_factory=list)  # and the upsets in them


def recordings(path: Path) -> list[Recording]:
    found: list[Recording] = []
    upsets: list[Entry] = []
    for entry in read_log(path):
        if entry.kind == "start" and entry.setup:
            found.append(Recording(entry.setup))
        this, time, seconds = found[-1], entry.time.timestamp(), entry.seconds or 0.0
        if entry.kind == "memory":
            upsets.append(entry)
        elif entry.kind in CLASSES:
            this.events.append((time, entry.kind))
        elif entry.kind == "dead":
            this.dead.append((time - seconds, time, entry.detail))
        elif entry.kind == "scan":
            this.ready, upsets, since = min(this.ready, time), [], upsets
            if seconds:
                this.windows.append((time - seconds, time, since))
        if entry.kind in ("dead", "scan"):
            this.end = time
    return [each for each in found if each.ready < each.end]


def tally(run: Run, recorded: list[Recording]) -> Tally:
    """Count a run's events. Time that no recording covers is dead."""
    if run.start and run.end:
        start, end = run.start.timestamp(), run.end.timestamp()
    elif len(recorded) > 1:
        raise BadInput(
            f"{run.log} holds {len(recorded)} recordings, so run {run.name} needs a start and an end"
        )
    else:
        start, end = (recorded[0].ready, recorded[0].end) if recorded else (0, 0)
    recorded = [each for each in recorded if each.ready < end and each.end > start]
    if not recorded:
        raise BadInput(f"{run.log} recorded nothing during run {run.name}; are its times in UTC?")
    if any(each.setup != recorded[0].setup for each in recorded):
        raise BadInput(f"the design or the model changed during run {run.name}")

    events: Counter[str] = Counter()
    covered = dead = hung = 0.0
    for each in recorded:
        low, high = max(start, each.ready), min(end, each.end)
        covered += high - low
        events.update(kind for time, kind in each.events if low < time <= high)
        for first, last, cause in each.dead:
            lost = max(min(last, high) - max(first, low), 0)
            dead, hung = dead + lost, hung + lost * (cause == "hang")
    # An upset is found by the end of the window in which it struck, which may be after the beam has gone.
    windows = [w for each in recorded for w in each.windows if w[0] < end and w[1] > start]
    upsets = [upset for _, _, inside in windows for upset in inside]
    events["memory"] = len(upsets)
    # Hangs and bursts are also seen during repairs and scans; wrong steps only while the workload runs.
    seconds = dict.fromkeys(CLASSES, covered - dead) | dict.fromkeys(("hang", "burst"), covered - hung)
    seconds["memory"] = sum(min(last, end) - max(first, start) for first, last, _ in windows)
    flips = [(upset.expected or 0) ^ upset.read for upset in upsets if upset.read is not None]
    return Tally(
        run=run,
        setup=recorded[0].setup,
        seconds=end - start,
        events={name: events[name] for name in CLASSES},
        watched={name: min(max(time / (end - start), 0.0), 1.0) for name, time in seconds.items()},
        multi_bit=sum(bits.bit_count() > 1 for bits in flips),
        corrected=len(upsets) - len(flips),
        reach=(min([start, *(w[0] for w in windows)]), max([end, *(w[1] for w in windows)])),
    )

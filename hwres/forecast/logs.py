"""Alarm logs and the controller's event log as cases: how long a fault lasts, and when the next comes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from hwres.arrays import Array, Floats
from hwres.data.cells import fold
from hwres.data.clock import read_clock, time_columns
from hwres.data.grid import count
from hwres.data.table import Table
from hwres.errors import BadInput
from hwres.forecast.cases import Cases, Labels
from hwres.forecast.history import WINDOW, PastValues
from hwres.forecast.tables import features_of, labels_of
from hwres.records.events import read_events

TARGETS = ("duration", "next")
_MOMENT = r"(_?(at|on|time|timestamp|date|datetime|ts|utc|s))*"
_START = rf"((alarm|fault|event|time)_?)?(start|started|begin|raised?|opened|onset){_MOMENT}"
_END = rf"((alarm|fault|event|time)_?)?(end|ended|stop|clear|cleared|closed|resolved){_MOMENT}"
_DEVICE = r"(device|node|host|board|unit|machine|equipment|source)(_?(id|name))?"
_TYPE = r"(alarm|fault|error)(_?(id|type|name|code))?|(event_?)?(type|kind|code)|event"


@dataclass(frozen=True)
class FaultLog:
    """Faults in order of `start`. `end` is NaN while one is open, and None if the log has no ends."""

    source: str
    kind: str
    start: Floats
    end: Floats | None
    device: Labels
    type: Labels
    numbers: Mapping[str, Floats]
    labels: Mapping[str, Labels]
    keys: Mapping[str, Array]


def is_alarm_log(table: Table, target: str | None) -> bool:
    """Whether the target is one that only a log of faults has, and the table has the times for it."""
    if _column(table, _START) is not None and _column(table, _END) is not None:
        return target is None or fold(target) in TARGETS
    return target is not None and fold(target) in TARGETS and table.header.find(target) is None


def alarm_cases(table: Table, target: str | None, inputs: Sequence[str] = ()) -> Cases:
    """An alarm log's cases. Other columns may be filled in after the fault, so only `inputs` are used."""
    target = fold(target or "duration")
    begins, ends = _column(table, _START), _column(table, _END)
    started = time_columns(table) if begins is None else (begins,)
    if not started or (ends is None and target == "duration"):
        wanted = "columns such as 'start' and 'end'" if target == "duration" else "a column of times"
        raise BadInput(f"{table.source} has no column {target!r}, nor {wanted} to work it out from")
    extra = table.header.indices(inputs)
    if ends in extra:
        raise BadInput(f"column {table.names[ends]!r} is not known when a fault begins, so it is no input")
    start = read_clock(table, started).values
    end = None if ends is None else read_clock(table, (ends,)).values
    reliable = np.isfinite(start) & ~(start > (start if end is None else end))
    rows = np.flatnonzero(reliable)[np.argsort(start[reliable], kind="stable")]
    notes = list(table.notes)
    if (bad := np.flatnonzero(~reliable)).size:
        notes.append(
            f"{table.where(bad[0])}: left out {count(bad.size, 'row')} with no start or an end before it"
        )
    keys = {"line": table.lines[rows]}

    def labels_like(pattern: str) -> Labels:
        """The column whose name fits, which also goes into the output. Without one, all rows are alike."""
        if (column := _column(table, pattern)) is None:
            return Labels([""], np.zeros(len(rows), np.int64))
        found = labels_of(table, column, rows)
        keys[table.names[column]] = found.texts()
        return found

    device = labels_like(_DEVICE)
    kind = labels_like(_TYPE)
    numbers, labels = features_of(table, extra, rows)
    ended = None if end is None else end[rows]
    log = FaultLog(table.source, "alarms", start[rows], ended, device, kind, numbers, labels, keys)
    return replace(_cases(log, target), inputs=tuple(table.names[at] for at in extra), notes=tuple(notes))


def event_cases(path: Path, target: str | None) -> Cases:
    """The controller's events. `next` is in steps of the stream, and `next_seconds` by the clock."""
    target = fold(target or "next")
    if target not in ("next", "next_seconds"):
        raise BadInput(f"an event log's targets are 'next' (in steps) and 'next_seconds', not {target!r}")
    events = list(read_events(path))
    if not events:
        raise BadInput(f"{path} has no events")
    steps = np.array([event.step for event in events])
    if target == "next":
        # Where a log goes on with another stream, count on from the last one's final event.
        start = steps + np.cumsum(np.where(np.diff(steps, prepend=0) < 0, np.roll(steps, 1), 0))
    else:
        try:
            start = np.maximum.accumulate([datetime.fromisoformat(e.time).timestamp() for e in events])
        except ValueError as error:
            raise BadInput(f"{path}: {error}") from None
    diagnosis = Labels.of([event.diagnosis for event in events])
    numbers = {"neurons": np.array([len(event.neurons) for event in events], float)}
    labels = {"diagnosis": diagnosis, "action": Labels.of([event.action for event in events])}
    keys = {"event": np.arange(1, len(events) + 1), "step": steps, "diagnosis": diagnosis.texts()}
    device = Labels([""], np.zeros(len(events), np.int64))
    log = FaultLog(str(path), "events", start.astype(float), None, device, diagnosis, numbers, labels, keys)
    return _cases(log, target)


def _column(table: Table, pattern: str) -> int | None:
    names = (re.sub(r"[\s.-]+", "_", re.sub(r" ?[\[(].*", "", fold(name))) for name in table.header.written)
    return next((index for index, name in enumerate(names) if re.fullmatch(pattern, name)), None)


def _cases(log: FaultLog, target: str) -> Cases:
    start = log.start
    device = log.device.codes
    pair = log.device.paired(log.type)
    known = log.end if target == "duration" and log.end is not None else _next_start(log)
    values = known - start
    size = np.log1p(values)
    keys = {"pair": pair.codes, "type": log.type.codes, "device": device, "all": np.zeros_like(device)}
    histories = {name: PastValues(key, start, known, size) for name, key in keys.items()}
    medians = {name: history.median(WINDOW) for name, history in histories.items()}
    rival = medians["all"]
    for name in ("type", "pair") if target == "duration" else ("device", "pair"):
        rival = np.where(np.isnan(medians[name]), rival, medians[name])
    numbers = {**log.numbers, "running median": rival}
    # For each grouping of faults: the windows of its medians, and how many of its latest values are features.
    for name, windows, backs in (
        ("pair", (5, None), 3),
        ("type", (WINDOW,), 1),
        ("device", (5, WINDOW), 2),
        ("all", (10,), 0),
    ):
        history = histories[name]
        begun = PastValues(keys[name], start, start, start)
        recent = {f"median of {window or 'all'}": history.median(window) for window in windows}
        recent |= {f"value {back} back": history.last(back) for back in range(1, backs + 1)}
        # With no history, the broader median is a better stand-in than a constant.
        numbers |= {f"{name} {what}": np.where(np.isnan(x), rival, x) for what, x in recent.items()}
        numbers |= {f"{name} start {back} back": np.log1p(begun.age(back)) for back in (1, 5)}
        if log.end is not None:
            ended = PastValues(keys[name], start, log.end, start)
            numbers[f"{name} open"] = np.log1p(begun.count - ended.count)
            numbers[f"{name} last end"] = np.log1p(ended.age())
    numbers["pair count"] = np.log1p(np.minimum(histories["pair"].count, 30))
    # Devices and types enter only through their histories. Their behaviour drifts, so names would mislead.
    return Cases(
        log.source,
        log.kind,
        target,
        values,
        numbers,
        log.labels,
        log.keys,
        log=True,
        time=start,
        known=known,
        rival=np.expm1(rival),
    )


def _next_start(log: FaultLog) -> Floats:
    """When the device's next fault begins. Faults that begin together count as one."""
    backwards = PastValues(log.device.codes, -log.start, -log.start, log.start)
    return backwards.last()

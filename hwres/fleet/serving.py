"""Serves every stream, block by block, on its own device or else on a surrogate."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from hwres import checks
from hwres.arrays import Floats
from hwres.checks import suggestion
from hwres.control.context import Context
from hwres.data.series import Series
from hwres.errors import BadInput
from hwres.fleet.graph import POLICIES
from hwres.fleet.plan import Plan
from hwres.fleet.settings import HOST
from hwres.fleet.stations import Station, on_host

BLOCK = 64  # rows of one stream before the next has its turn
_PACED_ROUNDS = 20  # a second, at most


@dataclass(frozen=True)
class Outage:
    """A device that is taken to be down from row `step`, until row `end` if there is one."""

    node: str
    step: int
    end: float = math.inf

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"(.+)@(\d{1,18})(?:-(\d{1,18}))?", text, re.DOTALL)
        if not found or (found[3] and int(found[3]) <= int(found[2])):
            raise BadInput(f"an outage is NODE@STEP, or NODE@STEP-END with a later END, not {text!r}")
        return cls(found[1], int(found[2]), int(found[3]) if found[3] else math.inf)


@dataclass(frozen=True)
class ServiceOptions:
    """The options of a fleet's run.

    `share` is the part of a failed node's blocks that the `balanced` policy sends to the second best.
    `pace` is in rows a second for each stream. Without it, the fleet goes as fast as its devices.
    `retry` is the least number of seconds between tries of a device that is down.
    """

    policy: str = "guided"
    share: float = 0.25
    pace: float | None = None
    retry: float = 1.0
    outages: Sequence[Outage] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        checks.choice("policy", self.policy, tuple(POLICIES))
        checks.real("share", self.share, 0, 1)
        checks.real("pace", 1 if self.pace is None else self.pace, 1e-6, 1e9)
        checks.real("retry", self.retry, 0, 1e9)
        checks.whole("seed", self.seed, 0, 2**64 - 1)


@dataclass(frozen=True)
class ServedRows:
    """Consecutive rows of one stream, from row `step`."""

    node: str
    step: int
    target: Floats
    prediction: Floats
    served_by: str


@dataclass(frozen=True)
class FleetEvent:
    """A device has `failed`, `returned` or made a `repair`, or there was a `failover` of a node's stream."""

    step: int
    node: str
    what: str
    detail: str

    def __str__(self) -> str:
        return f"step {self.step}: {self.node} {self.what}" + (f": {self.detail}" if self.detail else "")


class Fleet:
    """`serve()` yields every row of every stream once, each stream's in order."""

    def __init__(
        self,
        plan: Plan,
        series: Mapping[str, Series],
        service: ServiceOptions,
        on_event: Callable[[FleetEvent], object] = lambda event: None,
    ) -> None:
        for outage in service.outages:
            if outage.node not in plan.own:
                raise BadInput(f"there is no node {outage.node!r}; {suggestion(outage.node, plan.own)}")
        self.plan = plan
        self.service = service
        self.events: list[FleetEvent] = []
        self.load: Counter[tuple[str, str]] = Counter()  # rows, by stream and server
        self._series = series
        self._on_event = on_event
        self._squares = dict.fromkeys(plan.own, 0.0)
        self._scored = Counter[str]()
        self._rng = np.random.default_rng(service.seed)
        self._servers = {name: name for name in plan.own}
        self._contexts = {name: Context.start(model) for name, model in plan.own.items()}
        self._measured = {name: plan.own[name].delayed(self._targets(name)) for name in plan.own}
        self._stations = {
            node.name: Station(node, service.retry, partial(self._log, node.name))
            for node in plan.record.nodes
        }

    @property
    def failovers(self) -> int:
        return sum(event.what == "failover" for event in self.events)

    @property
    def failure(self) -> str | None:
        """What no failover makes good: a device that never worked, or rows that no device could serve."""
        causes = [
            f"the device of node {name!r} never served a row: {station.never_worked}"
            for name, station in self._stations.items()
            if station.never_worked
        ]
        if rows_on_host := sum(rows for (_, server), rows in self.load.items() if server == HOST):
            causes.insert(0, f"every device was down for {rows_on_host:,} rows, which the host served")
        return "; ".join(causes) or None

    @property
    def errors(self) -> dict[str, float]:
        """Each stream's RMSE so far, on the rows that were not trained on."""
        return {
            name: math.sqrt(total / self._scored[name]) if self._scored[name] else math.nan
            for name, total in self._squares.items()
        }

    def serve(self) -> Generator[ServedRows, None, None]:
        with ExitStack() as stack:
            for station in self._stations.values():
                stack.enter_context(closing(station))
            for start, stop in self._rounds():
                for name, station in self._stations.items():
                    if any(o.node == name and o.step <= start < o.end for o in self.service.outages):
                        station.switch_off(start)
                    else:
                        station.try_connecting(start)
                for name, series in self._series.items():
                    while self._contexts[name].position < min(stop, len(series)):
                        if len((served := self._serve(name, stop)).prediction):
                            yield served

    def _rounds(self) -> Iterator[tuple[int, int]]:
        """Each round's first row and the row after its last, once the pace allows."""
        pace = self.service.pace
        began = time.monotonic()
        start = 0
        block = BLOCK if pace is None else min(BLOCK, math.ceil(pace / _PACED_ROUNDS))
        marks = [row for outage in self.service.outages for row in (outage.step, outage.end)]
        while start < max(map(len, self._series.values())):
            stop = int(min([start + block, *(row for row in marks if row > start)]))
            if pace is not None:
                time.sleep(max(0, began + (stop - 1) / pace - time.monotonic()))
            yield start, stop
            start = stop

    def _serve(self, name: str, stop: int) -> ServedRows:
        """As many of the stream's rows before `stop` as its next server manages."""
        context = self._contexts[name]
        server = self._choose(name)
        before = self._servers[name]
        orphaned = before != HOST and not self._stations[before].up
        first = context.position
        rows = context, self._series[name].u[first:stop], self._measured[name][first:stop]
        if server == HOST:
            prediction, after = on_host(self.plan.own[name], *rows)
        else:
            model = partial(self.plan.model, name, server, enhanced=self.service.policy != "random")
            prediction, after = self._stations[server].serve(name, model, *rows)
        target = self._targets(name)[first : first + len(prediction), 0]
        if len(prediction):
            if orphaned and server != name:
                self._log(name, first, "failover", f"from {before} to {server}")
            self._contexts[name] = after
            self._servers[name] = server
            self.load[name, server] += len(prediction)
            errors = (prediction - target)[max(0, self.plan.record.trained[name] - first) :]
            self._squares[name] += float(np.nansum(errors**2))
            self._scored[name] += int(np.isfinite(errors).sum())
        return ServedRows(name, first, target, prediction, server)

    def _choose(self, name: str) -> str:
        if self._stations[name].up:
            return name
        others = Counter(server for stream, server in self._servers.items() if stream != name)
        choices = self.plan.record.graph.choices(
            name,
            self.service.policy,
            self.service.share,
            live=lambda node: self._stations[node].up,
            load=others.__getitem__,
        )
        if not choices:
            return HOST
        return choices[self._rng.choice(len(choices), p=[chance for _, chance in choices])][0].surrogate

    def _targets(self, name: str) -> Floats:
        series = self._series[name]
        return np.full((len(series), 1), np.nan) if series.y is None else series.y

    def _log(self, node: str, step: int, what: str, detail: str) -> None:
        self.events.append(FleetEvent(step, node, what, detail))
        self._on_event(self.events[-1])

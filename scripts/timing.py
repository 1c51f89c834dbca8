"""Timing rivals side by side, and the rows that `scripts/bench` prints."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Comparison:
    """hwres and a rival doing the same work, in seconds. A target bounds one ratio of the two."""

    HEADER: ClassVar = ["Case", "hwres", "Rival", "Its time", "Ratio", "Target", "Note"]

    case: str
    ours: float
    rival: str
    theirs: float
    at_least: float | None = None  # times the rival's speed
    at_most: float | None = None  # times the rival's time
    note: str = ""

    @property
    def met(self) -> bool:
        fast_enough = self.at_least is None or self.theirs / self.ours >= self.at_least
        return fast_enough and (self.at_most is None or self.ours / self.theirs <= self.at_most)

    def cells(self) -> list[str]:
        verdict = "met" if self.met else "**missed**"
        slower = self.at_least is None and self.ours > self.theirs
        if slower or self.at_most is not None:
            ratio = f"{_times(self.ours / self.theirs)} the time"
        else:
            ratio = f"{_times(self.theirs / self.ours)} the speed"
        target = ""
        if self.at_least is not None:
            target = f"at least {self.at_least:g}x: {verdict}"
        elif self.at_most is not None:
            target = f"at most {self.at_most:g}x: {verdict}"
        return [self.case, duration(self.ours), self.rival, duration(self.theirs), ratio, target, self.note]


@dataclass(frozen=True)
class Figure:
    """A measurement that has no rival, and the least that it should be."""

    HEADER: ClassVar = ["Case", "Measured", "Target"]

    case: str
    value: float
    unit: str
    at_least: float | None = None

    @property
    def met(self) -> bool:
        return self.at_least is None or self.value >= self.at_least

    def cells(self) -> list[str]:
        value = f"{self.value:.1f}%" if self.unit == "%" else f"{self.value:,.0f} {self.unit}"
        verdict = "met" if self.met else "**missed**"
        return [self.case, value, "" if self.at_least is None else f"at least {self.at_least:,}: {verdict}"]


def side_by_side(*calls: Callable[[], object], rounds: int = 7, warm_up: bool = True) -> list[float]:
    """Each call's best wall-clock time in seconds.

    The calls take turns, so that a slow spell of the machine falls on all of them. A first, untimed
    round fills caches and compiles kernels.
    """
    if warm_up:
        for call in calls:
            call()
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def _times(ratio: float) -> str:
    return f"{ratio:.3g}x" if ratio < 100 else f"{ratio:,.0f}x"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 999 else f"{seconds:.0f} s"
    return f"{seconds * 1e9:.3g} ns"

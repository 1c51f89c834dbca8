"""Decides from repeated trials whether a part fails more often than its peers do.

A fault in a path that parts share, like a shower of upsets, makes any of them fail now and then.
So suspects and controls are chosen on one set of trials, and compared on another.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from math import comb

Trial = Callable[[], Collection[int]]  # tests every part once, and gives those that failed

SCREENING_TRIALS = 3
_MOST_TRIALS = 32
_SIGNIFICANCE = 1e-6  # the chance that a sound part looks this much worse than its controls


@dataclass(frozen=True)
class Screening:
    """The outcome of the first trials."""

    controls: dict[int, list[int]]  # for each suspect, the peers that did best
    failures: Counter[int]


def screen(trial: Trial, groups: Iterable[Collection[int]]) -> Screening:
    """Find the parts that failed at least twice more than the best of their group. One upset cannot."""
    failures = Counter(iter(trial()))
    if failures:
        for _ in range(SCREENING_TRIALS - 1):
            failures.update(iter(trial()))
    controls: dict[int, list[int]] = {}
    for group in groups:
        fewest = min((failures[part] for part in group), default=0)
        best = [part for part in group if failures[part] == fewest]
        controls |= {part: best for part in group if failures[part] >= fewest + 2}
    return Screening(controls, failures)


def confirm(trial: Trial, controls: dict[int, list[int]]) -> set[int]:
    """The suspects that fail significantly more often than their controls, on fresh trials."""
    failures: Counter[int] = Counter()
    undecided, faulty, done = set(controls), set[int](), 0
    while undecided and done < _MOST_TRIALS:
        failures.update(iter(trial()))
        done += 1
        for suspect in sorted(undecided):
            own, peers = failures[suspect], controls[suspect]
            others = sum(failures[peer] for peer in peers)
            suspicious = 3 * own > done and own * len(peers) > 2 * others
            if stands_out(own, others, len(peers)):
                faulty.add(suspect)
            if suspect in faulty or (done > SCREENING_TRIALS and not suspicious):
                undecided.remove(suspect)
    return faulty


def stands_out(own: int, others: int, peers: int) -> bool:
    """Whether `own` failures in one part, beside `others` in all its peers, are too many for chance."""
    total, share = own + others, 1 / (peers + 1)
    fewer = sum(comb(total, count) * share**count * (1 - share) ** (total - count) for count in range(own))
    return 1 - fewer < _SIGNIFICANCE

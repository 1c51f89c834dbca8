"""Cross-sections from beam runs: for each run, pooled for each LET, and as a Weibull curve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from hwres import checks
from hwres.beam import weibull
from hwres.beam.runs import CLASSES, Run, Tally, recordings, tally
from hwres.errors import BadInput
from hwres.records import statistics
from hwres.records.beam import Setup
from hwres.records.statistics import Estimate

NOT_COUNTED = (
    "Flip-flops, state memory, the request buffer, the injector and the FPGA's configuration memory are not "
    "read back. Their upsets are counted only by the errors, alarms and hangs that they cause."
)
CORRECTED = (
    "The chip corrects words in use and reports only the first of each block of steps, without its bits. "
    "The memory cross-section is too low if a block often had two."
)
_SAME_MOMENT = 1e-3  # seconds


@dataclass(frozen=True)
class CrossSection:
    """With no events, `sigma.value` and `sigma.low` are 0, and only `sigma.high` means anything."""

    events: int
    fluence: float  # that arrived while such events were watched for
    sigma: Estimate  # cm^2 / device, but cm^2 / bit for memory


@dataclass(frozen=True)
class Point:
    """One run, or all those at one LET."""

    name: str
    let: float | None
    fluence: float
    seconds: float
    dead_share: float
    cross_sections: dict[str, CrossSection]


@dataclass(frozen=True)
class Analysis:
    setup: Setup
    runs: list[Point]
    points: list[Point]
    weibull: dict[str, weibull.Fit]  # for the classes with events at enough LETs
    multi_bit_words: int
    corrected_words: int
    fluence_error: float
    notes: list[str]


def analyse(runs: Sequence[Run], fluence_error: float = 0.0) -> Analysis:
    """`fluence_error` is the dosimetry's relative uncertainty, added to the limits in quadrature."""
    checks.real("the fluence error", fluence_error, 0, 1)
    if not runs:
        raise BadInput("there are no runs")
    read = cache(recordings)
    tallies = [tally(run, read(run.log.resolve())) for run in runs]
    _check_apart(tallies)
    setup = tallies[0].setup
    for other in (each for each in tallies if each.setup != setup):
        raise BadInput(
            f"runs {runs[0].name} and {other.run.name} tested different designs or models; analyse them apart"
        )
    points = []
    for let in sorted({run.let for run in runs}, key=lambda let: let or 0):
        group = [each for each in tallies if each.run.let == let]
        points.append(_pooled(group, fluence_error))
    fits = {}
    for name in CLASSES:
        units = setup.memory_bits if name == "memory" else 1
        data = [
            (point.let, found.events, found.fluence * units)
            for point in points
            if point.let and (found := point.cross_sections[name]).fluence
        ]
        if sum(events > 0 for _, events, _ in data) >= weibull.PARAMETERS:
            fits[name] = weibull.fit(*zip(*data, strict=True))
    notes = [NOT_COUNTED, *[CORRECTED] * (setup.hardware.get("protection") == "correct")]
    if len(points) > 1 and points[0].let is None:
        notes.append(f"Runs with no LET are in no curve: {points[0].name}.")
    return Analysis(
        setup=setup,
        runs=[_pooled([each], fluence_error) for each in tallies],
        points=points,
        weibull=fits,
        multi_bit_words=sum(each.multi_bit for each in tallies),
        corrected_words=sum(each.corrected for each in tallies),
        fluence_error=fluence_error,
        notes=notes,
    )


def _check_apart(tallies: list[Tally]) -> None:
    for one, other in pairwise(sorted(tallies, key=lambda each: (each.run.log.resolve(), each.reach))):
        if one.run.log.samefile(other.run.log) and one.reach[1] > other.reach[0] + _SAME_MOMENT:
            raise BadInput(
                f"runs {one.run.name} and {other.run.name} overlap in {one.run.log}, or have no scan between "
                "them, so their events cannot be told apart"
            )


def _pooled(tallies: list[Tally], error: float) -> Point:
    found = {}
    for name in CLASSES:
        seen = [each for each in tallies if each.watched[name]]
        events = sum(each.events[name] for each in seen)
        fluence = math.fsum(each.run.fluence * each.watched[name] for each in seen)
        sigma = Estimate(0.0, 0.0, math.inf)
        if fluence:
            count = statistics.count(events)
            below = math.hypot(events - count.low, error * events)
            above = math.hypot(count.high - events, error * (events or count.high))
            units = tallies[0].setup.memory_bits if name == "memory" else 1
            sigma = Estimate(events, max(events - below, 0), events + above).scaled(1 / (fluence * units))
        found[name] = CrossSection(events, fluence, sigma)
    fluence = sum(each.run.fluence for each in tallies)
    return Point(
        name=", ".join(each.run.name for each in tallies),
        let=tallies[0].run.let,
        fluence=fluence,
        seconds=sum(each.seconds for each in tallies),
        dead_share=1 - found["error"].fluence / fluence,
        cross_sections=found,
    )

"""The page of failure rates, for a design review."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version

from matplotlib.axes import Axes

from hwres.rate import tables
from hwres.rate.failures import EVENTS, DesignRate, RateLimit
from hwres.report import figures
from hwres.report.page import Page


def rate_page(
    rates: Sequence[DesignRate],
    days: float,
    requirements: Sequence[RateLimit],
    notes: Sequence[str],
    settings: Mapping[str, object],
) -> Page:
    page = Page("Failure rates", f"For a mission of {days:g} days, from simulation")
    page.heading("Requirement")
    for each in requirements:
        page.notice(str(each), "good" if each.met else "bad")
    if not requirements:
        page.text("None was given.")
    page.heading("Totals and cost")
    meanings = " ".join(f"{event.capitalize()}: {meaning}." for event, meaning in EVENTS.items())
    page.table(*tables.side_by_side(rates, days), caption=f"{meanings} Limits are at 95%.")
    designs_by_remark: dict[str, list[str]] = {}
    for rate in rates:
        for remark in tables.remarks(rate):
            designs_by_remark.setdefault(remark, []).append(repr(rate.design))
    for remark, designs in designs_by_remark.items():
        page.notice(f"For {', '.join(designs)}: {remark}")
    page.notice(" ".join(notes))
    if rows := sum(len(rate.sources) for rate in rates):
        caption = "Bars are 95% limits. A triangle is the upper limit where a campaign saw no such failure."
        with page.figure(caption, columns=2, height=1.2 + 0.3 * rows, sharex=True, sharey=True) as pair:
            for axes, event in zip(pair, ("silent", "detected"), strict=True):
                _by_source(axes, rates, event)
    for rate in rates:
        page.heading(f"Sources of failure: {rate.design}")
        page.table(*tables.sources(rate))
    page.heading("What was given")
    page.facts({**settings, "hwres": version("hwres")})
    return page


def _by_source(axes: Axes, rates: Sequence[DesignRate], event: str) -> None:
    found = {f"{rate.design}: {each.source}": each.per_day[event] for rate in rates for each in rate.sources}
    rows = range(len(found))
    figures.with_limits(axes, rows, list(found.values()), sideways=True)
    axes.set(title=event.capitalize(), xlabel="failures a day", ylim=(len(rows) - 0.5, -0.5))
    axes.set_yticks(rows, list(found))
    if any(each.high for each in found.values()):
        axes.set_xscale("log")

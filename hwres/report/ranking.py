"""The part of a campaign's page that ranks blocks, registers and bits by their share of the failures."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hwres.campaign.summary import Category, Summary, Tally
from hwres.records.results import CONFIGURATION, NET
from hwres.records.statistics import Estimate, rate
from hwres.report import figures
from hwres.report.campaign_wording import wording_of
from hwres.report.outcomes import limits_text, rate_text, stacked_outcomes
from hwres.report.page import Page

_REGISTERS_SHOWN = 25
_REGISTERS_SHOWN_PER_KIND = 10  # when there are several kinds
_BIT_PANELS = 8
_PANELS_PER_ROW = 4
_LONGEST_TITLE = 32


def add_ranking(page: Page, summary: Summary) -> None:
    page.heading(f"What breaks the {wording_of(summary).subject}")
    failing = {kind: part for kind, part in summary.kinds.items() if part.total["failed"]}
    if not failing:
        page.text("No fault corrupted an output or hung the device.")
    shown = _REGISTERS_SHOWN if len(summary.kinds) == 1 else _REGISTERS_SHOWN_PER_KIND
    for number, (kind, part) in enumerate(failing.items()):
        if number == 0:
            _blocks(page, kind, part)
            _bits(page, kind, part)
        _registers(page, kind, part, shown)


def _blocks(page: Page, kind: str, summary: Summary) -> None:
    shares = summary.shares("failed", _block)
    tallies = summary.by(_block)
    ranked = sorted(shares, key=lambda name: (-shares[name].value, name))
    caption = (
        f"Faults of kind {kind}: {wording_of(summary).blocks}. On the left is "
        "each one's share of the design's failures, with 95% limits. The number of faults is in brackets."
    )
    with page.figure(caption, columns=2, height=1.1 + 0.22 * len(ranked), sharey=True) as (whole, within):
        places = np.arange(len(ranked))
        estimates = [shares[name] for name in ranked]
        whole.barh(places, [each.value for each in estimates], 0.8, color=figures.ORANGE)
        whole.hlines(places, *_bounds(estimates), figures.INK, alpha=0.5, lw=0.8)
        whole.set(xlabel="share of all corrupt or hung runs", xlim=(0, None))
        whole.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        whole.grid(False, axis="y")
        stacked_outcomes(within, {f"{name} ({tallies[name]['faults']:,})": tallies[name] for name in ranked})
        within.set(xlabel="outcomes of a fault there")


def _registers(page: Page, kind: str, summary: Summary, shown: int) -> None:
    tallies = summary.by(lambda category: category.register)
    failures = summary.shares("failed", lambda category: category.register)
    silent = summary.shares("silent", lambda category: category.register)
    bits: Counter[str] = Counter()
    for size in summary.sizes:
        bits.update(size.registers)

    def rank(name: str) -> tuple[float, float, str]:
        return -silent[name].value if silent else 0.0, -failures[name].value, name

    rows = [
        [
            short_name(name),
            bits.get(name),
            tallies[name]["faults"],
            rate_text(tallies[name], "failed"),
            limits_text(failures[name]),
            limits_text(silent.get(name)),
        ]
        for name in sorted(failures, key=rank)
        if tallies[name]["failed"]
    ]
    unit = summary.unit
    has_nets = NET in summary.strata
    naming = "NAME$logic is the logic that feeds NAME." if has_nets else wording_of(summary).registers
    page.table(
        [
            f"{'Signal' if has_nets else 'Register or memory'} ({kind})",
            unit.capitalize(),
            "Faults",
            "Corrupt or hung",
            "Share of failures",
            "Share of silent failures",
        ],
        rows,
        f"Ranked by share of the silent failures, then of all failures, for a fault that is as likely in any "
        f"of the sampled {unit}. Limits are at 95%. {naming}",
        shown,
    )


def _bits(page: Page, kind: str, summary: Summary) -> None:
    def word(category: Category) -> str:
        return _block(category) if category.stratum == "memory" else short_name(category.register)

    words: dict[str, dict[int, Tally]] = {}
    for (name, bit), tally in summary.by(lambda category: (word(category), category.bit)).items():
        if bit is not None:
            words.setdefault(name, {})[bit] = tally
    shares = summary.shares("failed", word)
    failing = [name for name, bits in words.items() if shares[name].value and len(bits) > 1]
    chosen = sorted(failing, key=lambda name: -shares[name].value)[:_BIT_PANELS]
    if not chosen:
        return
    columns = min(_PANELS_PER_ROW, len(chosen))
    caption = (
        f"Faults of kind {kind}: corrupt or hung runs by bit, with 95% limits, in the words that have the "
        "largest shares of the failures."
    )
    with page.panels(caption, len(chosen), columns, row_height=2.1, sharey=True) as panels:
        for axes, name in zip(panels, chosen, strict=True):
            _bit_panel(axes, name, words[name])


def _bit_panel(axes: Axes, name: str, tallies: Mapping[int, Tally]) -> None:
    bits = sorted(tallies)
    rates = [rate(tallies[bit]["failed"], tallies[bit]["faults"]) for bit in bits]
    axes.bar(bits, [each.value for each in rates], color=figures.ORANGE)
    axes.vlines(bits, *_bounds(rates), figures.INK, alpha=0.35, lw=0.7)
    axes.set(xlabel="bit", ylim=(0, 1))
    if len(name) > _LONGEST_TITLE:
        name = f"\N{HORIZONTAL ELLIPSIS}{name[1 - _LONGEST_TITLE :]}"
    axes.set_title(name, fontsize=8)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _bounds(estimates: Sequence[Estimate]) -> tuple[list[float], list[float]]:
    return [each.low for each in estimates], [each.high for each in estimates]


def _block(category: Category) -> str:
    if category.stratum in ("flip-flop", CONFIGURATION):
        return category.module
    if category.stratum == NET:
        return f"{category.module} logic"
    return f"{category.holds} words" if category.stratum == "memory" else category.holds


def short_name(name: str) -> str:
    """Without the levels that nearly every site shares."""
    return re.sub(r"\b(dut|u_standalone|u_node|u_core|u_engine)\.", "", name)

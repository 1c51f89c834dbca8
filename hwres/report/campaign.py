"""The page of a fault-injection campaign, alone or beside others."""

import math
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hwres.campaign import tables
from hwres.campaign.gates import Gate
from hwres.campaign.summary import Category, Summary, Tally, coverage
from hwres.records.results import CONFIGURATION, NET, OUTCOMES
from hwres.records.statistics import Estimate, rate
from hwres.report import figures
from hwres.report.configuration import add_configuration
from hwres.report.page import Page, Tile, Tone

COLOURS = {"masked": "#cfd6df", "tolerable": figures.SKY, "corrupt": figures.ORANGE, "hang": figures.PURPLE}
_REGISTERS_SHOWN = 25
_REGISTERS_SHOWN_PER_KIND = 10  # when there are several kinds
_BIT_PANELS = 8
_PANELS_PER_ROW = 4
_LONGEST_TITLE = 32


@dataclass(frozen=True)
class _Wording:
    """What the page says differently of hwres's own design and of a user's."""

    subject: str
    repair: str
    outcomes: str  # may name settings in braces
    detection: str
    detection_counts: tuple[str, ...]
    blocks: str
    registers: str
    worst: str
    worst_columns: dict[str, str]  # titles, by column


_OWN = _Wording(
    subject="model",
    repair=" with no repair by the host",
    outcomes=(
        "Tolerable: none is off by more than {tolerance:g} standard deviations of the target. "
        "Corrupt: one is, or is lost. Silent: corrupt or hung, with no alarm and no rejected frame. "
        "Undetected: silent, or a wrong value of any size arrived with no alarm."
    ),
    detection=(
        "Coverage is the share of corrupt and hung runs with an alarm or a rejected frame. Wrong: an "
        "accepted frame held a wrong value, however small. Escaped: it did so while no alarm was up. "
        "Latent: damage was still in the device at the end."
    ),
    detection_counts=("corrected", "wrong", "escaped", "latent"),
    blocks="flip-flops by module, and memory words by what they hold",
    registers="Lanes and copies count as one.",
    worst="Silent ones first. Errors are in standard deviations of the target.",
    worst_columns={"max_error": "Largest error", "lost": "Lost", "alarm": "Alarm", "silent": "Silent"},
)
_USERS = _Wording(
    subject="design",
    repair="",
    outcomes=(
        "Corrupt: one differs, or comes in another cycle. Hang: the valid outputs stop for good. "
        "Silent: corrupt or hung, with no alarm. Undetected: silent, or a wrong value came before the alarm."
    ),
    detection=(
        "Coverage is the share of corrupt and hung runs with an alarm. Wrong: a wrong value came. Escaped: "
        "it came before any alarm. Latent: the fault was masked, but the design still differed at the end."
    ),
    detection_counts=("wrong", "escaped", "latent"),
    blocks="flip-flops and logic by instance, and each memory",
    registers="",
    worst="Silent ones first.",
    worst_columns={"cycle": "Cycle", "alarm": "Alarm", "silent": "Silent"},
)

_BITSTREAM = replace(
    _OWN,
    subject="circuit",
    detection=(
        "Coverage is the share of corrupt and hung runs with an alarm or a rejected frame. An alarm is one "
        "in a reply, or the alarm LED. Wrong: an accepted frame held a wrong value, however small. "
        "Escaped: that frame carried no alarm."
    ),
    detection_counts=("wrong", "escaped"),
    blocks="configuration bits by RTL module",
    registers="Each has the bits of its own wiring, and of the logic that feeds it. Lanes count as one.",
)


def _wording(summary: Summary) -> _Wording:
    if summary.manifest.is_of_bitstream:
        return _BITSTREAM
    return _USERS if summary.manifest.is_of_user_design else _OWN


def campaign_page(summary: Summary, others: Sequence[Summary] = (), gates: Sequence[Gate] = ()) -> Page:
    settings = summary.manifest.settings
    page = Page(
        f"Fault campaign {_name(summary)}",
        f"{summary.total['faults']:,} faults ({', '.join(settings['kinds'])}) {tables.conditions(summary)}"
        + _wording(summary).repair,
    )
    _headline(page, summary, gates)
    if summary.manifest.is_of_bitstream:
        add_configuration(page, summary)
    _outcomes(page, summary)
    if others:
        _side_by_side(page, [summary, *others])
    _vulnerability(page, summary)
    _detection(page, summary)
    _worst(page, summary)
    _record(page, summary)
    return page


def _limits(estimate: Estimate | None) -> str:
    """A rate whose limits a browser keeps on one line."""
    text = tables.with_limits(estimate).replace("< ", "<\N{NO-BREAK SPACE}")
    return text.replace("\N{EN DASH}", "\N{WORD JOINER}\N{EN DASH}\N{WORD JOINER}")


def _rate(tally: Tally, count: str) -> str:
    return _limits(rate(tally[count], tally["faults"]))


def _coverage(tally: Tally) -> str:
    return _limits(coverage(tally)) if tally["failed"] else "no failures"


def _name(summary: Summary) -> str:
    return summary.folder.path.resolve().name


def _headline(page: Page, summary: Summary, gates: Sequence[Gate]) -> None:
    total = summary.total

    def harm(label: str, count: str, note: str, tone: Tone) -> Tile:
        return Tile(label, total[count], note, tone if total[count] else "good")

    is_own = not summary.manifest.is_of_user_design
    harmless = f"{total['masked']:,} masked" + (f", {total['tolerable']:,} tolerable" if is_own else "")
    page.tiles(
        [
            Tile("Faults", total["faults"], harmless),
            harm("Corrupt", "corrupt", "outputs wrong or lost", "warn"),
            harm("Hang (SEFI)", "hang", "the stream stopped", "warn"),
            harm("Silent", "silent", "corrupt or hung, with no sign", "bad"),
            harm("Undetected (SDC)", "undetected", "silent, or any unflagged error", "bad"),
        ]
    )
    for gate in gates:
        page.notice(f"{gate}.", "good" if gate.passed else "bad")
        if others := gate.reasons[1:]:
            page.table([f"{gate.option} also fails because"], [[reason] for reason in others])
    if summary.manifest.is_of_bitstream:
        page.notice(
            "Faults are drawn from the bits that change the circuit, and rates are shares of those. The "
            "simulation has no delay, holds for this one placement, and has not been compared with a chip."
        )
    elif is_own:
        page.notice(
            "Injection into flip-flops and RAM does not cover an FPGA's configuration memory. "
            "A campaign with --kinds config does, on the iCE40 UP5K."
        )
    else:
        page.notice(
            "Every run gets the recorded inputs, so the bench does not react to a fault. If one shifts a "
            "handshake, what follows the first difference may not be what a real system would do. "
            "An FPGA's configuration memory is not covered."
        )
    if "set" in summary.kinds:
        page.notice(
            "Gates have no delay here, so an SET always lasts over the clock edge and only logic masks it. "
            "Electrical and timing masking would make its rates lower."
        )


def _outcomes(page: Page, summary: Summary) -> None:
    page.heading("Outcomes")
    shown = tables.rates_shown(summary)
    rows: list[list[object]] = []
    for kind, part in summary.kinds.items():
        for size in part.sampled:
            tally = part.tally_of(size)
            rates = [_rate(tally, count) for count in shown]
            rows.append([kind, size.stratum, size.reached, tally["faults"], *rates])
        if len(part.sampled) > 1:
            bits = sum(size.reached or size.selected for size in part.sampled)
            rates = [_limits(part.weighted(count)) for count in shown]
            rows.append([kind, f"weighted by {part.unit}", bits, part.total["faults"], *rates])
    page.table(
        ["Kind", "Stratum", "Bits or places", "Faults", *map(str.capitalize, shown)],
        rows,
        "Rates with 95% Clopper-Pearson limits. Masked: every output is identical. "
        + _wording(summary).outcomes.format_map(summary.manifest.settings),
    )
    for sentence in tables.omissions(summary):
        page.notice(sentence)


def _side_by_side(page: Page, campaigns: Sequence[Summary]) -> None:
    page.heading("Side by side")
    names = [f"{_name(each)} ({number})" for number, each in enumerate(campaigns, 1)]
    settings = [dict(each.manifest.settings) for each in campaigns]
    rows: list[list[object]] = [
        [name, *(_setting(each.get(name)) for each in settings)]
        for name, value in settings[0].items()
        if any(other.get(name) != value for other in settings)
    ]
    bars: dict[str, Tally] = {}
    compared = ("corrupt", "hang", "silent", "undetected")
    for kind in dict.fromkeys(kind for each in campaigns for kind in each.kinds):
        parts = [each.kinds.get(kind) for each in campaigns]
        for stratum in sorted({name for part in parts if part for name in part.strata}):
            label = f"{kind}, {stratum}"
            tallies = [part.strata.get(stratum) if part else None for part in parts]
            rows.append([f"{label}: faults", *(tally and f"{tally['faults']:,}" for tally in tallies)])
            for count in compared:
                rows.append([f"{label}: {count}", *(tally and _rate(tally, count) for tally in tallies)])
            rows.append([f"{label}: coverage", *(tally and _coverage(tally) for tally in tallies)])
            bars |= {f"{label}, {name}": tally for name, tally in zip(names, tallies, strict=True) if tally}
        for count in compared:
            totals = [part and _limits(part.weighted(count)) for part in parts]
            rows.append([f"{kind}, weighted: {count}", *totals])
    with page.figure("Outcomes in each campaign.", height=0.9 + 0.28 * len(bars)) as axes:
        _stacked(axes, bars)
    page.table(
        ["", *names], rows, "The settings that differ, then the rates. Protection adds bits to be hit."
    )
    for name, each in zip(names[1:], campaigns[1:], strict=True):
        for sentence in tables.omissions(each):
            page.notice(f"{name}. {sentence}")


def _vulnerability(page: Page, summary: Summary) -> None:
    page.heading(f"What breaks the {_wording(summary).subject}")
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
        f"Faults of kind {kind}: {_wording(summary).blocks}. On the left is "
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
        _stacked(within, {f"{name} ({tallies[name]['faults']:,})": tallies[name] for name in ranked})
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
            _short(name),
            bits.get(name),
            tallies[name]["faults"],
            _rate(tallies[name], "failed"),
            _limits(failures[name]),
            _limits(silent.get(name)),
        ]
        for name in sorted(failures, key=rank)
        if tallies[name]["failed"]
    ]
    unit = summary.unit
    has_nets = NET in summary.strata
    naming = "NAME$logic is the logic that feeds NAME." if has_nets else _wording(summary).registers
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
        return _block(category) if category.stratum == "memory" else _short(category.register)

    words: dict[str, dict[int, Tally]] = {}
    for (name, bit), tally in summary.by(lambda category: (word(category), category.bit)).items():
        if bit is not None:
            words.setdefault(name, {})[bit] = tally
    shares = summary.shares("failed", word)
    failing = [name for name, bits in words.items() if shares[name].value and len(bits) > 1]
    chosen = sorted(failing, key=lambda name: -shares[name].value)[:_BIT_PANELS]
    if not chosen:
        return
    rows = math.ceil(len(chosen) / _PANELS_PER_ROW)
    columns = min(_PANELS_PER_ROW, len(chosen))
    caption = (
        f"Faults of kind {kind}: corrupt or hung runs by bit, with 95% limits, in the words that have the "
        "largest shares of the failures."
    )
    with page.figure(
        caption, rows=rows, columns=columns, height=0.3 + 1.9 * rows, sharey=True, squeeze=False
    ) as grid:
        for axes in grid.flat[len(chosen) :]:
            axes.set_visible(False)
        for axes, name in zip(grid.flat, chosen, strict=False):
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


def _detection(page: Page, summary: Summary) -> None:
    page.heading("Detection")
    wording = _wording(summary)
    counts = ("alarm", *wording.detection_counts)
    page.table(
        ["Kind", "Stratum", "Corrupt or hung", "Coverage", "Alarms", *map(str.capitalize, counts[1:])],
        [
            [kind, stratum, tally["failed"], _coverage(tally), *(tally[count] for count in counts)]
            for kind, part in summary.kinds.items()
            for stratum, tally in part.strata.items()
        ],
        wording.detection,
    )
    if not summary.latency_steps:
        page.text("No fault raised an alarm.")
        return
    caption = "Of the alarms in this campaign, those that had risen by a given time after their fault."
    has_steps = not (summary.manifest.is_of_user_design or summary.manifest.is_of_bitstream)
    columns = has_steps + bool(summary.latency_octaves)
    if not columns:
        return
    with page.figure(caption, columns=columns, squeeze=False, sharey=True) as grid:
        first = grid.flat[0]
        cycles = grid.flat[-1]
        if has_steps:
            _cumulative(first, summary.latency_steps, color=figures.INK)
            first.set(xlabel="steps")
            first.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        first.set(ylim=(0, 1.03))
        first.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        for stratum, octaves in sorted(summary.latency_octaves.items()):
            _cumulative(cycles, {1 << octave: count for octave, count in octaves.items()}, label=stratum)
            cycles.set(xlabel="clock cycles", xscale="log")
            figures.legend(cycles)


def _worst(page: Page, summary: Summary) -> None:
    page.heading("Worst faults")
    wording = _wording(summary)
    page.table(
        ["Id", "Fault", "Outcome", *wording.worst_columns.values()],
        [
            [
                str(row["id"]),
                _short(row["spec"]),
                row["outcome"],
                *(row[name] for name in wording.worst_columns),
            ]
            for row in summary.worst
        ],
        wording.worst,
    )
    folder = shlex.quote(tables.as_argument(summary.folder.path))
    if commands := [
        f"hwres replay {folder} {row['id']} --waves fault-{row['id']}.fst" for row in summary.worst
    ]:
        page.code("\n".join(commands))


def _record(page: Page, summary: Summary) -> None:
    manifest = summary.manifest
    page.heading("Record")
    if manifest.command:
        page.code(manifest.command)
    if sentences := tables.cross_check(summary):
        page.text(" ".join(sentences))
    names = {"model": "model hash", "data": "data hash", "rtl": "RTL hash", "bits": "word width"}
    facts: dict[str, object] = {
        names.get(name, name.replace("_", " ")): _setting(value)
        for name, value in manifest.settings.items()
        if value is not None
    }
    for stratum, size in manifest.design_bits.items():
        facts["nets in the design" if stratum == NET else f"{stratum} bits in the design"] = size
    page.facts(
        facts | {"started": manifest.started, "seconds of injection": manifest.seconds} | manifest.versions
    )
    page.table(["Left out"], [[text] for text in manifest.excluded])


def _setting(value: object) -> object:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return str(value) if type(value) is int else value


def _block(category: Category) -> str:
    if category.stratum in ("flip-flop", CONFIGURATION):
        return category.module
    if category.stratum == NET:
        return f"{category.module} logic"
    return f"{category.holds} words" if category.stratum == "memory" else category.holds


def _short(name: str) -> str:
    """Without the levels that nearly every site shares."""
    return name.replace("u_node.", "").replace("u_core.", "").replace("u_engine.", "")


def _stacked(axes: Axes, tallies: Mapping[str, Tally]) -> None:
    """A bar for each tally, harm from the left, with the silent share marked inside it."""
    places = np.arange(len(tallies))
    left = np.zeros(len(tallies))

    def shares(count: str) -> Any:
        return np.array([tally[count] / tally["faults"] for tally in tallies.values()])

    for outcome in reversed(OUTCOMES):
        if outcome == "tolerable" and not shares(outcome).any():
            continue
        axes.barh(places, shares(outcome), 0.8, left, color=COLOURS[outcome], label=outcome)
        left += shares(outcome)
    axes.barh(places, shares("silent"), 0.25, color=figures.INK, label="silent")
    axes.set_yticks(places, list(tallies))
    axes.set(xlim=(0, 1), ylim=(len(tallies) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(False)
    figures.legend(axes)


def _cumulative(axes: Axes, counts: Mapping[int, int], **style: Any) -> None:
    times = sorted(counts)
    risen = np.cumsum([counts[time] for time in times])
    axes.step(times, risen / risen[-1], where="post", marker="o", markersize=2.5, **style)

"""The page of a fault-injection campaign, alone or beside others."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hwres.campaign.summary import BIT_STRATA, Cell, Summary, Tally, coverage
from hwres.records.results import OUTCOMES
from hwres.records.statistics import Estimate, rate
from hwres.report import figures
from hwres.report.page import Page, Tile

COLOURS = {"masked": "#cfd6df", "tolerable": figures.SKY, "corrupt": figures.ORANGE, "hang": figures.PURPLE}
_RATES = (*OUTCOMES, "silent")
_REGISTERS, _PANELS = 25, 8


def campaign_page(summary: Summary, others: Sequence[Summary] = ()) -> Page:
    settings, total = summary.manifest.settings, summary.total
    page = Page(
        f"Fault campaign {_name(summary)}",
        f"{total['faults']:,} faults ({', '.join(settings['kinds'])}) "
        f"at protection {settings['protection']}, "
        f"each watched for {settings['window']:,} steps with no repair by the host",
    )
    _headline(page, summary)
    _outcomes(page, summary)
    if others:
        _side_by_side(page, [summary, *others])
    _vulnerability(page, summary)
    _detection(page, summary)
    _worst(page, summary)
    _record(page, summary)
    return page


def percent(estimate: Estimate | None) -> str:
    """A rate with its 95% limits. Where nothing was seen there is only an upper limit."""
    if estimate is None:
        return "\N{EN DASH}"
    value, low, high = (_digits(each) for each in (estimate.value, estimate.low, estimate.high))
    # The joiners keep the limits on one line.
    return (
        f"{value}% ({low}\N{WORD JOINER}\N{EN DASH}\N{WORD JOINER}{high})"
        if estimate.value
        else f"<\N{NO-BREAK SPACE}{high}%"
    )


def _digits(share: float) -> str:
    """Three figures, and more where that would round up to 100."""
    digits = next((digits for digits in range(3, 9) if float(f"{100 * share:.{digits}g}") < 100), 3)
    return np.format_float_positional(100 * share, digits, fractional=False, trim="-")


def _share(tally: Tally, count: str) -> str:
    return percent(rate(tally[count], tally["faults"]))


def _coverage(tally: Tally) -> str:
    return percent(coverage(tally)) if tally["failed"] else "no failures"


def _name(summary: Summary) -> str:
    return summary.folder.path.resolve().name


def _headline(page: Page, summary: Summary) -> None:
    total = summary.total
    page.tiles(
        [
            Tile("Faults", total["faults"], f"{total['masked']:,} masked, {total['tolerable']:,} tolerable"),
            Tile(
                "Corrupt", total["corrupt"], "outputs wrong or lost", "warn" if total["corrupt"] else "good"
            ),
            Tile("Hang", total["hang"], "the stream stopped", "warn" if total["hang"] else "good"),
            Tile("Silent", total["silent"], "of those, with no sign", "bad" if total["silent"] else "good"),
            Tile("Corrected", total["corrected"], "on chip"),
        ]
    )
    page.notice("Injection into flip-flops and RAM does not cover an FPGA's configuration memory.")


def _outcomes(page: Page, summary: Summary) -> None:
    page.heading("Outcomes")
    strata, manifest = summary.strata, summary.manifest
    rows: list[list[object]] = [
        [name, manifest.bits[name], tally["faults"], *(_share(tally, count) for count in _RATES)]
        for name, tally in strata.items()
    ]
    if halves := [name for name in strata if name in BIT_STRATA]:
        sizes = sum(manifest.bits[name] for name in halves), sum(strata[name]["faults"] for name in halves)
        rows.append(["weighted by bits", *sizes, *(percent(summary.weighted(count)) for count in _RATES)])
    page.table(
        ["Sites", "Bits or places", "Faults", *map(str.capitalize, _RATES)],
        rows,
        "Rates with 95% Clopper-Pearson limits. Masked: every output is identical. Tolerable: none is off by "
        f"more than {manifest.settings['tolerance']:g} standard deviations of the target. "
        "Corrupt: one is, or is "
        "lost. Silent: corrupt or hung, with no alarm and no rejected frame.",
    )
    if len(kinds := summary.by(lambda cell: (cell.kind, cell.stratum))) > len(strata):
        page.table(
            ["Kind", "Sites", "Faults", *map(str.capitalize, _RATES)],
            [
                [*key, tally["faults"], *(_share(tally, count) for count in _RATES)]
                for key, tally in sorted(kinds.items())
            ],
        )


def _side_by_side(page: Page, campaigns: Sequence[Summary]) -> None:
    page.heading("Side by side")
    settings = [dict(each.manifest.settings) for each in campaigns]
    differing = [
        name for name in settings[0] if any(other.get(name) != settings[0][name] for other in settings)
    ]
    rows: list[list[object]] = [
        [name, *(_setting(each.get(name)) for each in settings)] for name in differing
    ]
    strata = [each.strata for each in campaigns]
    bars: dict[str, Tally] = {}
    for stratum in sorted({name for each in strata for name in each}):
        tallies = [each.get(stratum) for each in strata]
        rows.append([f"{stratum}: faults", *(tally and f"{tally['faults']:,}" for tally in tallies)])
        for count in ("corrupt", "hang", "silent"):
            rows.append([f"{stratum}: {count}", *(tally and _share(tally, count) for tally in tallies)])
        rows.append([f"{stratum}: coverage", *(tally and _coverage(tally) for tally in tallies)])
        for number, (each, tally) in enumerate(zip(campaigns, tallies, strict=True), 1):
            bars |= {f"{stratum}, {_name(each)} ({number})": tally} if tally else {}
    for count in ("corrupt", "hang", "silent"):
        rows.append([f"weighted by bits: {count}", *(percent(each.weighted(count)) for each in campaigns)])
    with page.figure("Outcomes in each campaign.", height=0.9 + 0.28 * len(bars)) as axes:
        _stacked(axes, bars)
    names = [f"{_name(each)} ({number})" for number, each in enumerate(campaigns, 1)]
    page.table(
        ["", *names], rows, "The settings that differ, then the rates. Protection adds bits to be hit."
    )


def _vulnerability(page: Page, summary: Summary) -> None:
    page.heading("What breaks the model")
    blocks = _ranked(summary.by(_block))
    caption = "Flip-flops by module, and memory words by what they hold. The number of faults is in brackets."
    with page.figure(caption, height=0.9 + 0.22 * len(blocks)) as axes:
        _stacked(axes, {f"{name} ({tally['faults']:,})": tally for name, tally in blocks.items()})

    registers = summary.by(lambda cell: cell.register)
    harmful = [name for name, tally in registers.items() if tally["failed"] or tally["tolerable"]]
    harmful.sort(key=lambda name: (-registers[name]["silent"], -registers[name]["failed"], name))
    page.table(
        ["Register or memory", "Faults", "Corrupt or hung", "Rate", "Silent"],
        [
            [_short(name), tally["faults"], tally["failed"], _share(tally, "failed"), tally["silent"]]
            for name, tally in ((name, registers[name]) for name in harmful)
        ],
        "Those where a fault changed an output, most silent failures first. Lanes and copies count as one.",
        _REGISTERS,
    )
    _bits(page, summary, lambda cell: _block(cell) if cell.stratum == "memory" else _short(cell.register))


def _bits(page: Page, summary: Summary, name_of: Callable[[Cell], str]) -> None:
    words: dict[str, dict[int, Tally]] = {}
    for (name, bit), tally in summary.by(lambda cell: (name_of(cell), cell.bit)).items():
        if bit is not None:
            words.setdefault(name, {})[bit] = tally
    failures = {name: sum(tally["failed"] for tally in bits.values()) for name, bits in words.items()}
    chosen = sorted(
        (name for name in words if failures[name] and len(words[name]) > 1), key=lambda name: -failures[name]
    )
    if not (chosen := chosen[:_PANELS]):
        return
    rows, columns = -(-len(chosen) // 4), min(4, len(chosen))
    caption = "Corrupt or hung runs by bit, with 95% limits, in the words that most failures came from."
    with page.figure(
        caption, rows=rows, columns=columns, height=0.3 + 1.9 * rows, sharey=True, squeeze=False
    ) as grid:
        for axes in grid.flat[len(chosen) :]:
            axes.set_visible(False)
        for axes, name in zip(grid.flat, chosen, strict=False):
            bits = sorted(words[name])
            rates = [rate(words[name][bit]["failed"], words[name][bit]["faults"]) for bit in bits]
            axes.bar(bits, [each.value for each in rates], color=figures.ORANGE)
            axes.vlines(
                bits,
                [each.low for each in rates],
                [each.high for each in rates],
                figures.INK,
                alpha=0.35,
                lw=0.7,
            )
            axes.set(xlabel="bit", ylim=(0, 1))
            axes.set_title(name if len(name) <= 32 else f"\N{HORIZONTAL ELLIPSIS}{name[-31:]}", fontsize=8)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _detection(page: Page, summary: Summary) -> None:
    page.heading("Detection")
    counts = ("alarm", "corrected", "wrong", "escaped", "latent")
    page.table(
        ["Sites", "Corrupt or hung", "Coverage", "Alarms", "Corrected", "Wrong values", "Escaped", "Latent"],
        [
            [name, tally["failed"], _coverage(tally), *(tally[count] for count in counts)]
            for name, tally in summary.strata.items()
        ],
        "Coverage is the share of corrupt and hung runs with an alarm or a rejected frame. The last three "
        "columns count faults that put a wrong value, however small, into an accepted frame; that did so "
        "while no alarm was up; and whose damage was still in the device at the end.",
    )
    if not summary.latency_steps:
        page.text("No fault raised an alarm.")
        return
    caption = "Alarms that had risen by a given time after their fault."
    with page.figure(caption, columns=1 + bool(summary.latency_octaves), squeeze=False, sharey=True) as grid:
        steps, cycles = grid.flat[0], grid.flat[-1]
        _cumulative(steps, summary.latency_steps, color=figures.INK)
        steps.set(xlabel="steps", ylim=(0, 1.03))
        steps.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        steps.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        for stratum, octaves in sorted(summary.latency_octaves.items()):
            _cumulative(cycles, {1 << octave: count for octave, count in octaves.items()}, label=stratum)
            cycles.set(xlabel="clock cycles", xscale="log")
            figures.legend(cycles)


def _worst(page: Page, summary: Summary) -> None:
    page.heading("Worst faults")
    page.table(
        ["Id", "Fault", "Outcome", "Largest error", "Lost", "Alarm", "Silent"],
        [
            [
                str(row["id"]),
                _short(row["spec"]),
                *(row[name] for name in ("outcome", "max_error", "lost", "alarm", "silent")),
            ]
            for row in summary.worst
        ],
        "Silent ones first. Errors are in standard deviations of the target.",
    )
    folder = shlex.quote(str(summary.folder.path))
    if commands := [
        f"hwres replay {folder} {row['id']} --waves fault-{row['id']}.fst" for row in summary.worst
    ]:
        page.code("\n".join(commands))


def _record(page: Page, summary: Summary) -> None:
    manifest = summary.manifest
    page.heading("Record")
    if manifest.command:
        page.code(manifest.command)
    names = {"model": "model hash", "data": "data hash", "rtl": "RTL hash", "bits": "word width"}
    facts: dict[str, object] = {
        names.get(name, name.replace("_", " ")): _setting(value)
        for name, value in manifest.settings.items()
        if value is not None
    }
    facts |= {f"{stratum} bits in the design": bits for stratum, bits in manifest.design_bits.items()}
    page.facts(
        facts | {"started": manifest.started, "seconds of injection": manifest.seconds} | manifest.versions
    )
    page.table(["Left out"], [[text] for text in manifest.excluded])


def _setting(value: object) -> object:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return str(value) if type(value) is int else value


def _block(cell: Cell) -> str:
    if cell.stratum == "flip-flop":
        return cell.module
    return f"{cell.holds} words" if cell.stratum == "memory" else cell.holds


def _short(name: str) -> str:
    """Without the levels that nearly every site shares."""
    return name.replace("u_node.", "").replace("u_core.", "").replace("u_engine.", "")


def _ranked(tallies: Mapping[str, Tally]) -> dict[str, Tally]:
    return dict(sorted(tallies.items(), key=lambda item: (-item[1]["failed"] / item[1]["faults"], item[0])))


def _stacked(axes: Axes, tallies: Mapping[str, Tally]) -> None:
    """A bar for each tally, harm from the left, with the silent share marked inside it."""
    places, left = np.arange(len(tallies)), np.zeros(len(tallies))

    def shares(count: str) -> Any:
        return np.array([tally[count] / tally["faults"] for tally in tallies.values()])

    for outcome in reversed(OUTCOMES):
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

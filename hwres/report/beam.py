"""The pages for beam tests: a simulated one, and the cross-sections from real ones."""

from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version

import numpy as np
from matplotlib.axes import Axes

from hwres.beam import tables as wording
from hwres.beam.analysis import Analysis
from hwres.beam.runs import CLASSES
from hwres.beam.simulation import NOT_COVERED, Outcome
from hwres.beam.weibull import PARAMETERS
from hwres.report import figures
from hwres.report.page import Page, Tile

_MOST_OUTAGES = 2000  # that are drawn


def simulation_page(outcome: Outcome, settings: Mapping[str, object]) -> Page:
    beam, failure = outcome.beam, outcome.rates["failure"]
    page = Page(
        "Simulated beam", f"{beam.flux:.3g} particles/cm²/s, protection {outcome.hardware.protection}"
    )
    hours, fit = (wording.limits(each).partition(" (") for each in (failure.hours_between, failure.fit))
    page.tiles(
        [
            Tile(
                "Availability",
                wording.availability(outcome),
                f"down {wording.limits(outcome.unavailability)}",
            ),
            Tile("Hours to failure", hours[0], hours[2].rstrip(")") or "no failure seen"),
            Tile("Failures, FIT", fit[0], f"{failure.events} seen", "bad" if failure.events else "good"),
            Tile("Upsets, FIT", f"{outcome.upset_fit:.3g}", f"in {sum(outcome.bits.values()):,} bits"),
        ]
    )
    page.notice(NOT_COVERED)
    page.heading("Rates at the true flux")
    page.text(wording.scaling(outcome))
    page.table(
        *wording.rates(outcome),
        caption="95% limits. An interruption delays rows; a hang needs a reset; a misdiagnosis takes "
        "flips for a lasting fault; a failure is a wrong row called valid, a sound neuron pruned or a device "
        "given up.",
    )
    if outcome.outages:
        page.heading("Outages")
        ended, lengths = np.array(outcome.outages).T
        kept = figures.decimate(lengths, _MOST_OUTAGES // 2)
        with page.figure("Each outage, and their running total.", columns=2) as (each, total):
            each.plot(ended[kept], 1000 * lengths[kept], "o", markersize=3)
            each.set(yscale="log", xlabel="simulated seconds", ylabel="length, ms")
            figures.line(total, np.cumsum([0, *lengths]), [0, *ended], drawstyle="steps-post")
            total.set(xlabel="simulated seconds", ylabel="seconds down")
        page.table(["Diagnosis and action", "Count"], outcome.repairs.items())
    if outcome.failures:
        page.heading("Failures")
        rows = [[each.seconds, each.cause, ", ".join(each.upsets)] for each in outcome.failures]
        page.table(["Simulated seconds", "What happened", "The last upsets"], rows)
    page.heading("What was simulated")
    sigmas = {"flip_flop": beam.flip_flop, "memory": beam.memory}
    page.table(
        ["Storage", "Bits", "cm²/bit", "Upsets"],
        [[name.replace("_", "-"), outcome.bits[name], sigmas[name], outcome.upsets[name]] for name in sigmas],
    )
    timing = {"clock, MHz": beam.clock_mhz, "baud": beam.baud, "step, ms": 1000 * outcome.step_seconds}
    timing |= {"steps between upsets": beam.spacing, "restart, s": beam.restart}
    page.facts({**settings, **timing, "seed": str(beam.seed), **_design(asdict(outcome.hardware))})
    return page


def analysis_page(analysis: Analysis, source: str) -> Page:
    runs, setup = analysis.runs, analysis.setup
    page = Page("Beam test", source)
    totals = {name: sum(run.cross_sections[name].events for run in runs) for name in CLASSES}
    fluence = sum(run.fluence for run in runs)
    dead = sum(run.dead_share * run.fluence for run in runs) / fluence
    words = f"{analysis.multi_bit_words:,} multi-bit, {analysis.corrected_words:,} corrected on chip"
    page.tiles(
        [
            Tile("Runs", len(runs), f"{fluence:.3g} particles/cm², {dead:.0%} in dead time"),
            Tile("Memory upsets", totals["memory"], words),
            Tile("Wrong steps", totals["error"], "caught by the host"),
            Tile("Hangs", totals["hang"], tone="warn" if totals["hang"] else "plain"),
            Tile("Wrong deliveries", totals["wrong"], tone="bad" if totals["wrong"] else "good"),
        ]
    )
    page.notice(" ".join(analysis.notes))
    page.heading("Cross-section against LET")
    if any(point.let for point in analysis.points):
        shown = [name for name in CLASSES if totals[name] or name in ("memory", "error", "hang")]
        caption = (
            "Runs at one LET are pooled. Bars are 95% limits; a triangle is the upper limit of no events."
        )
        columns = 2 if len(shown) == 4 else 3
        rows = -(-len(shown) // columns)
        with page.figure(caption, rows=rows, columns=columns, height=2.9 * rows) as grid:
            for axes, name in zip(grid.flat, shown, strict=False):
                _curve(axes, analysis, name)
            for axes in grid.flat[len(shown) :]:
                axes.set_visible(False)
    page.table(
        *wording.fits(analysis),
        caption=f"A fit needs events at {PARAMETERS} LETs. Its limits are from the profile likelihood of the "
        "counts alone. A small p says that the curve does not describe the points.",
    )
    page.heading("Runs")
    page.table(
        ["Run", "LET", "Fluence", "Seconds", "Dead, %", *map(str.capitalize, CLASSES)],
        [
            [run.name, run.let, f"{run.fluence:.3g}", run.seconds, round(100 * run.dead_share, 1)]
            + [found.events for found in run.cross_sections.values()]
            for run in runs
        ],
    )
    for name in CLASSES:
        page.heading(wording.title(name))
        page.table(*wording.cross_sections(analysis.points, name))
    page.heading("What was tested")
    facts = {"model": setup.model, "memory bits scanned": setup.memory_bits}
    page.facts({**facts, "fluence error": f"{analysis.fluence_error:.0%}", **_design(setup.hardware)})
    return page


def _curve(axes: Axes, analysis: Analysis, name: str) -> None:
    found = [(point.let, point.cross_sections[name]) for point in analysis.points if point.let]
    points = [(let, *vars(each.sigma).values()) for let, each in found if each.fluence]
    axes.set(title=name.capitalize(), xlabel="LET, MeV cm²/mg", ylabel=wording.unit(name).replace("2", "²"))
    if not points:
        return
    let, value, low, high = np.array(points).T
    seen = value > 0
    axes.errorbar(
        let[seen], value[seen], np.array([value - low, high - value])[:, seen], fmt="o", markersize=4
    )
    axes.plot(let[~seen], high[~seen], "v", color=figures.GREY)
    axes.set(yscale="log", xlim=(0, 1.05 * let.max()))
    axes.set_ylim(min(*low[seen], *high) / 5, 3 * high.max())
    if fit := analysis.weibull.get(name):
        lets = np.linspace(fit.onset.value, 1.05 * let.max(), 300)[1:]
        axes.plot(lets, fit.at(lets), color=figures.ORANGE, zorder=1)


def _design(hardware: Mapping[str, object]) -> dict[str, object]:
    build = hardware.get("build")
    return {
        **hardware,
        "build": f"{build:08x}" if isinstance(build, int) else build,
        "hwres": version("hwres"),
    }

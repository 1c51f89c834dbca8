"""The pages for beam tests: a simulated one, and the cross-sections from real ones."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple
from importlib.metadata import version

import numpy as np
from matplotlib.axes import Axes

from hwres.beam import tables
from hwres.beam.analysis import Analysis, Point, against_energy, against_let
from hwres.beam.runs import CLASSES, CONDITIONS
from hwres.beam.simulation import NOT_COVERED, Outcome
from hwres.beam.standalone import StandaloneOutcome
from hwres.beam.weibull import PARAMETERS, WeibullFit
from hwres.records.statistics import limits
from hwres.report import figures
from hwres.report.page import Page, Tile

_MOST_OUTAGES = 2000  # that are drawn
_HOSTED_EVENTS = (
    "An interruption delays rows. A hang (SEFI) needs a reset. A misdiagnosis takes SEUs for a lasting "
    "fault. A failure is a wrong row called valid (SDC), a healthy neuron pruned, or a device given up."
)
_STANDALONE_EVENTS = (
    "An interruption loses valid rows. A hang (SEFI) needs reconfiguration. A failure is a wrong row "
    "marked valid (SDC), or a stream that stops with no flag."
)


def simulation_page(
    outcome: Outcome, settings: Mapping[str, object], notes: Sequence[str] = (NOT_COVERED,)
) -> Page:
    beam = outcome.beam
    failure = outcome.rates["failure"]
    has_host = not isinstance(outcome, StandaloneOutcome)
    page = Page(
        "Simulated beam", f"{beam.flux:.3g} particles/cm²/s, protection {outcome.hardware.protection}"
    )
    hours, _, hours_limits = limits(failure.hours_between).partition(" (")
    fit = limits(failure.fit).partition(" (")[0]
    page.tiles(
        [
            Tile(
                "Availability",
                tables.availability(outcome),
                f"down {limits(outcome.unavailability)}",
            ),
            Tile("Hours to failure", hours, hours_limits.rstrip(")") or "no failure seen"),
            Tile("Failures, FIT", fit, f"{failure.events} seen", "bad" if failure.events else "good"),
            Tile("Upsets, FIT", f"{outcome.upset_fit:.3g}", f"in {sum(outcome.bits.values()):,} bits"),
        ]
    )
    page.notice(" ".join(notes))
    page.heading("Rates at the true flux")
    page.text(tables.scaling(outcome))
    page.table(
        *tables.rates(outcome),
        caption=f"Limits are at 95%. {_HOSTED_EVENTS if has_host else _STANDALONE_EVENTS}",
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
    timing = {"clock, MHz": beam.clock_mhz, "step, ms": 1000 * outcome.step_seconds}
    timing |= {"baud": beam.baud} if has_host else {}
    timing |= {"steps between upsets": beam.spacing, "restart, s": beam.restart}
    page.facts({**settings, **timing, "seed": str(beam.seed), **_design(asdict(outcome.hardware))})
    return page


def analysis_page(analysis: Analysis, source: str) -> Page:
    runs = analysis.runs
    setup = analysis.setup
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
            Tile("Hangs (SEFI)", totals["hang"], tone="warn" if totals["hang"] else "plain"),
            Tile("Wrong deliveries (SDC)", totals["wrong"], tone="bad" if totals["wrong"] else "good"),
        ]
    )
    page.facts({name: analysis.conditions.get(name, "not given") for name in CONDITIONS})
    page.notice(" ".join(analysis.notes))
    shown = [name for name in CLASSES if totals[name] or name in ("memory", "error", "hang")]
    if curve := against_let(analysis.points):
        page.heading("Cross-section against LET")
        _curves(page, shown, curve, analysis.weibull, "effective LET, MeV cm²/mg")
    if curve := against_energy(analysis.points):
        page.heading("Cross-section against energy")
        _curves(page, shown, curve, analysis.weibull_energy, "energy, MeV")
    page.heading("Weibull fits")
    page.table(
        *tables.fits(analysis),
        caption=f"A fit needs events at {PARAMETERS} LETs or energies. Its 95% limits are from the profile "
        "likelihood, and include the fluence error. "
        "A small p says that the curve does not describe the points.",
    )
    page.heading("Runs")
    header, settings = tables.beam_settings(runs)
    page.table(
        ["Run", *header, "Fluence", "Seconds", "Dead, %", *map(str.capitalize, CLASSES)],
        [
            [run.name, *setting, f"{run.fluence:.3g}", run.seconds, round(100 * run.dead_share, 1)]
            + [found.events for found in run.cross_sections.values()]
            for run, setting in zip(runs, settings, strict=True)
        ],
    )
    if varied := [name for name in CONDITIONS if len({run.conditions.get(name) for run in runs}) > 1]:
        rows = [[run.name, *map(run.conditions.get, varied)] for run in runs]
        page.table(["Run", *map(str.capitalize, varied)], rows)
    for name in CLASSES:
        page.heading(tables.title(name))
        page.table(*tables.cross_sections(analysis.points, name))
    page.heading("What was tested")
    facts = {"model": setup.model, "memory bits scanned": setup.memory_bits}
    page.facts({**facts, "fluence error": f"{analysis.fluence_error:.0%}", **_design(setup.hardware)})
    return page


def _curves(
    page: Page,
    names: Sequence[str],
    curve: Sequence[tuple[float, Point]],
    fits: Mapping[str, WeibullFit],
    label: str,
) -> None:
    caption = (
        "Runs with the same LET, energy, angle and voltage are pooled. Bars are 95% limits, and a "
        "triangle is the upper limit where there were no events."
    )
    columns = 2 if len(names) == 4 else 3
    with page.panels(caption, len(names), columns, row_height=2.9) as panels:
        for axes, name in zip(panels, names, strict=True):
            axes.set(title=name.capitalize(), xlabel=label, ylabel=tables.unit(name).replace("2", "²"))
            _curve(axes, curve, name, fits.get(name))


def _curve(axes: Axes, curve: Sequence[tuple[float, Point]], name: str, fit: WeibullFit | None) -> None:
    points = [(place, found.sigma) for place, point in curve if (found := point.cross_sections[name]).fluence]
    if not points:
        return
    places, sigmas = zip(*points, strict=True)
    figures.with_limits(axes, places, sigmas)
    drawn = [level for sigma in sigmas for level in astuple(sigma) if level > 0]
    right = 1.05 * max(places)
    axes.set(yscale="log", xlim=(0, right), ylim=(min(drawn) / 5, 3 * max(drawn)))
    if fit:
        above_onset = np.linspace(fit.onset.value, right, 300)[1:]
        axes.plot(above_onset, fit.at(above_onset), color=figures.ORANGE, zorder=1)


def _design(hardware: Mapping[str, object]) -> dict[str, object]:
    build = hardware.get("build")
    return {
        **hardware,
        "build": f"{build:08x}" if isinstance(build, int) else build,
        "hwres": version("hwres"),
    }

"""`hwres verify`: the cocotb regression, or with --device the bring-up test of a board."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hwres.cli.devices import BaudOption, DesignOptions
from hwres.cli.groups import with_groups
from hwres.cli.output import JsonOption, emit, progress, table
from hwres.cli.paths import check_outputs
from hwres.errors import BadInput, CheckFailed

if TYPE_CHECKING:
    from hwres.toolchain.cocotb import BenchOutcome
    from hwres.verify.results import Report

_WAVES = Path("hwres-waves")


@with_groups
def command(
    model: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", help="Run this model too, on a core sized for it.")
    ] = None,
    simulator: Annotated[
        Literal["verilator", "icarus"] | None,
        typer.Option(help="The simulator that runs the benches.  [default: verilator]"),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**63, help="The seed of the random models and stimuli.")
    ] = 0,
    keywords: Annotated[
        str,
        typer.Option("-k", metavar="WORDS", help="Only tests whose names match, as in 'core and not 18x8'."),
    ] = "",
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the results as JUnit XML.")
    ] = None,
    waves: Annotated[
        bool, typer.Option("--waves", help=f"Write each suite's waveforms to {_WAVES}/.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Suites at once.  [default: one a core]")
    ] = None,
    allow_skips: Annotated[
        bool, typer.Option("--allow-skips", help="Exit 0 even if a test had to be skipped.")
    ] = False,
    device: Annotated[
        str | None, typer.Option("--device", metavar="DEVICE", help="Self-test this board instead.")
    ] = None,
    baud: BaudOption = None,
    *,
    design: DesignOptions,
    as_json: JsonOption = False,
) -> None:
    """Check the RTL against the golden model with cocotb, or self-test a board."""
    import hwres
    from hwres.verify.bringup import bring_up
    from hwres.verify.regression import RegressionOptions, run_regression
    from hwres.verify.results import full_name, write_junit

    check_outputs([junit], [model, design.board])
    if device is not None and (simulator or waves):
        raise BadInput(
            f"--{'simulator' if simulator else 'waves'} is for the cocotb benches, not for --device"
        )
    loaded = hwres.load(model) if model else None
    bits = loaded.bits if loaded else 16
    with progress("Verifying") as advance:
        if device is None:
            options = RegressionOptions(
                model=model,
                simulator=simulator or "verilator",
                seed=seed,
                keywords=keywords,
                waves=_WAVES if waves else None,
                rtl=design.rtl,
                protection=design.protection,
                spares=design.spares,
                board=design.hardware(bits),
                jobs=jobs,
            )
            report = run_regression(options, advance)
        else:
            with design.open(device, baud, bits) as opened:
                report = bring_up(opened, loaded, seed=seed, keywords=keywords, advance=advance)

    given = {"simulator": simulator, "device": device, "baud": baud}
    repeat = partial(_repeat_command, model, {**given, **vars(design), "seed": seed})

    if junit:
        write_junit(junit, report, repeat)
    failed = report.having("failed")
    skipped = report.having("skipped")
    ran = len(report.outcomes) - len(skipped)
    data = {
        "tests": ran,
        "failed": len(failed),
        "skipped": len(skipped),
        "states_checked": report.states_checked,
        "failures": [
            {"test": full_name(one), "message": one.message, "repeat": repeat(one)} for one in failed
        ],
        "skips": [{"test": full_name(one), "reason": one.message} for one in skipped],
        "waves": report.waves,
    }
    emit(as_json, data, _text(report, repeat, row_per_test=device is not None))
    if failed:
        raise CheckFailed(f"{len(failed)} of {ran} tests failed")
    if not ran:
        raise CheckFailed("no test ran: all that were chosen were skipped")
    if skipped and not allow_skips:
        raise CheckFailed(
            f"{len(skipped)} of {len(report.outcomes)} tests were skipped, so what they check is unverified; "
            "leave them out with -k, or accept this with --allow-skips"
        )


def _repeat_command(model: Path | None, options: Mapping[str, object], outcome: BenchOutcome) -> str:
    """The command that runs one test again."""
    from hwres.verify.results import full_name

    words = ["hwres", "verify", str(model)] if model else ["hwres", "verify"]
    for name, value in options.items():
        if value is not None:
            words += [f"--{name}", str(value)]
    return shlex.join([*words, "-k", full_name(outcome)])


def _text(report: Report, repeat: Callable[[BenchOutcome], str], *, row_per_test: bool) -> str:
    from collections import Counter

    from hwres.verify.results import full_name

    counts: dict[str, Counter[str]] = {}
    for outcome in report.outcomes:
        counts.setdefault(outcome.name if row_per_test else outcome.module, Counter())[outcome.status] += 1
    statuses = ("passed", "failed", "skipped")
    rows = [[name, *(count[status] for status in statuses)] for name, count in counts.items()]
    lines = [table(["test" if row_per_test else "suite", *statuses], rows), ""]
    lines += [f"skipped {full_name(outcome)}: {outcome.message}" for outcome in report.having("skipped")]
    for outcome in report.having("failed"):
        lines += [f"FAILED {full_name(outcome)}", f"  {outcome.message}", f"  Repeat it: {repeat(outcome)}"]
    lines += [f"Waveforms: {path}" for path in report.waves]
    return "\n".join([*lines, f"{report.states_checked:,} neuron states matched the golden model."])

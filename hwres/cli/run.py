"""`hwres run`: a series through a device, checked and repaired."""

import sys
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from hwres.cli import devices
from hwres.cli.output import JsonOption, emit, note, progress
from hwres.errors import BadInput, DeviceFailed
from hwres.files import check_output
from hwres.records.events import Event

_LISTED_EVENTS = 10_000  # the newest; the log in --state has them all


def command(
    model_path: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file, a built-in task, or - for live rows.")],
    device: devices.DeviceOption = "sim",
    fault: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="Inject KIND:SITE[:INDEX][:BIT]@STEP. Repeatable."),
    ] = None,
    recovery: Annotated[
        Literal["auto", "prune", "none"], typer.Option(help="The cheapest repair, pruning, or none.")
    ] = "auto",
    check: Annotated[
        Literal["all", "audit"], typer.Option(help="Stream every state, or outputs and a sample of states.")
    ] = "all",
    audit_every: Annotated[int, typer.Option(min=1, help="Steps from one audit to the next.")] = 64,
    detector: Annotated[
        Literal["golden", "minus-one"], typer.Option(help="minus-one is RAFT-ESN's rule, for comparison.")
    ] = "golden",
    out: Annotated[
        str | None, typer.Option("--out", "-o", metavar="CSV", help="Predictions; - is stdout.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="HTML", help="Write a page about the run.")] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the event log and repaired model, and resume.")
    ] = None,
    on_hang: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Reconfigures or power-cycles a hung device.")
    ] = None,
    patience: Annotated[float, typer.Option(min=0, help="Seconds to wait for a port to come back.")] = 10.0,
    missing: Annotated[list[str] | None, typer.Option(metavar="MARKER", help="Stands for no value.")] = None,
    baud: devices.BaudOption = devices.DEFAULT_BAUD,
    protection: devices.ProtectionOption = None,
    spares: devices.SparesOption = None,
    board: devices.BoardOption = None,
    rtl: devices.RtlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stream DATA through a device, check what it sends against the golden model, and repair its faults."""
    from hwres.control.checkpoint import FILES, open_state
    from hwres.control.controller import Controller
    from hwres.control.stream import Stream
    from hwres.data.columns import Columns
    from hwres.faults.spec import parse
    from hwres.model.store import load

    if out is None and data == "-" and not as_json:
        out = "-"
    _check_paths(model_path, data, out, report, [state / name for name in FILES] if state else [], as_json)
    faults, model = [parse(spec) for spec in fault or []], load(model_path)
    series = None
    if data != "-":
        from hwres.data.series import series_for

        series = series_for(data, Columns.of(model), missing)
        for text in series.notes:
            note(text)
        for late in (each for each in faults if each.step >= len(series)):
            raise BadInput(f"fault '{late}' would never happen: the data has {len(series)} rows")
    recording = None
    if report:
        from hwres.report.run import Recording

        recording = Recording()
    events: deque[Event] = deque(maxlen=_LISTED_EVENTS)

    with ExitStack() as stack:
        folder = stack.enter_context(open_state(state, model)) if state else None
        board_or_sim = stack.enter_context(devices.open_device(device, baud, protection, spares, board, rtl))
        for each in faults:
            board_or_sim.inject(each)
        controller = Controller(
            board_or_sim,
            model,
            recovery=recovery,
            check=check,
            audit_every=audit_every,
            detector=detector,
            on_hang=on_hang,
            patience=patience,
            on_event=lambda event: note(str(event)),
        )
        stream = Stream(controller, out, folder)
        if resumed := controller.context.position:
            note(f"resuming at step {resumed}")
        if series is None:
            from hwres.data.live import LiveReader

            pieces = stream.live(LiveReader(sys.stdin, Columns.of(model), missing or (), note))
        else:
            pieces = stream.pieces(series)
        advance = (
            None
            if series is None or out == "-"
            else stack.enter_context(progress("Running", len(series) - resumed))
        )
        for first, piece, result in stream.run(pieces, states=bool(report)):
            events.extend(result.events)
            if recording:
                recording.add(first, piece.y, result)
            if advance:
                advance(result.steps)
        hardware = board_or_sim.hardware

    done, pruned, nrmse = stream.progress, controller.model.pruned_neurons, stream.score.nrmse
    steps = controller.context.position
    if report and recording:
        from hwres.report.page import Tile
        from hwres.report.run import RunStory, run_page

        tiles = [
            Tile("NRMSE", nrmse),
            Tile("Steps", steps, f"{done.invalid:,} not valid", "bad" if done.invalid else "plain"),
            Tile("States checked", done.checked),
            Tile("Pruned", len(pruned), f"of {model.neurons} neurons", "warn" if pruned else "plain"),
        ]
        settings = {"model": model_path, "data": data, "device": device, "recovery": recovery, "check": check}
        settings |= {name: str(value) for name, value in vars(hardware).items()}
        subtitle = f"{model.neurons} neurons on {device}"
        story = RunStory(
            f"Run of {Path(data).name}",
            subtitle,
            tiles,
            recording,
            faults,
            list(events),
            settings,
            stream.failure,
        )
        run_page(story).write(report)
    if done.clipped:
        note(f"{done.clipped:,} rows had an input beyond the model's range, and were clipped")
    summary = f"{steps:,} steps ({done.invalid:,} not valid), {done.checked:,} states checked"
    summary += f", NRMSE {nrmse:.4g}" * (nrmse == nrmse) + f", pruned {', '.join(map(str, pruned))}" * bool(
        pruned
    )
    facts = {
        "steps": steps,
        "states_checked": done.checked,
        "nrmse": nrmse,
        "pruned": pruned,
        "events": list(events),
    }
    facts |= {"invalid": done.invalid, "clipped": done.clipped, "failure": stream.failure}
    if out == "-":
        note(summary)
    else:
        emit(as_json, facts, summary)
    if stream.failure:
        raise DeviceFailed(f"the device failed at step {steps}: {stream.failure}")


def _check_paths(
    model: Path, data: str, out: str | None, report: Path | None, kept: list[Path], as_json: bool
) -> None:
    if out == "-" and as_json:
        raise BadInput("--out - and --json would share stdout; give --out a file")
    files = [Path(path) for path in (out, report) if path not in (None, "-") and path]
    for path in files:
        check_output(path, [model, data])
    if len({path.resolve() for path in files + kept}) < len(files + kept):
        raise BadInput("--out, --report and the files of --state must all be different files")

"""`hwres run`: a series through a device, checked and repaired."""

import math
import sys
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hwres.cli.devices import DEFAULT_BAUD, BaudOption, DesignOptions, DeviceOption
from hwres.cli.groups import with_groups
from hwres.cli.output import JsonOption, emit, note, progress
from hwres.cli.paths import (
    STDOUT,
    MissingOption,
    ModelArgument,
    ReportOption,
    check_outputs,
    series_of,
)
from hwres.errors import BadInput, DeviceFailed
from hwres.records.events import Event

if TYPE_CHECKING:
    from hwres.control.stream import Stream

_LISTED_EVENTS = 10_000  # the newest; the log in --state has them all


@with_groups
def command(
    model_path: ModelArgument,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file, a built-in task, or - for live rows.")],
    device: DeviceOption = "sim",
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
    audit_every: Annotated[
        int, typer.Option(min=1, max=10**9, help="Steps from one audit to the next.")
    ] = 64,
    detector: Annotated[
        Literal["golden", "minus-one"], typer.Option(help="minus-one is RAFT-ESN's rule, for comparison.")
    ] = "golden",
    out: Annotated[
        str | None, typer.Option("--out", "-o", metavar="CSV", help="Predictions; - is stdout.")
    ] = None,
    report: ReportOption = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the event log and repaired model, and resume.")
    ] = None,
    on_hang: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Reconfigures or power-cycles a hung device.")
    ] = None,
    patience: Annotated[
        float, typer.Option(min=0, max=10**9, help="Seconds to wait for a port to come back.")
    ] = 10.0,
    missing: MissingOption = None,
    baud: BaudOption = DEFAULT_BAUD,
    *,
    design: DesignOptions,
    as_json: JsonOption = False,
) -> None:
    """Stream DATA through a device, check what it sends against the golden model, and repair its faults."""
    from hwres.control.checkpoint import FILES, open_state
    from hwres.control.controller import Controller
    from hwres.control.stream import Stream
    from hwres.data.columns import Columns
    from hwres.faults.spec import parse
    from hwres.training.loading import load

    if out is None and data == "-" and not as_json:
        out = STDOUT
    check_outputs([out, report], [model_path, data], as_json)
    check_outputs([out, report, *(state / name for name in FILES if state)], [])
    faults, model = [parse(spec) for spec in fault or []], load(model_path)
    series = None if data == "-" else series_of(model, data, missing)
    if series is not None and (late := [each for each in faults if each.step >= len(series)]):
        raise BadInput(f"fault '{late[0]}' would never happen: the data has {len(series)} rows")
    recording = None
    if report:
        from hwres.report.run import Recording

        recording = Recording()
    events: deque[Event] = deque(maxlen=_LISTED_EVENTS)

    with ExitStack() as stack:
        folder = stack.enter_context(open_state(state, model)) if state else None
        board_or_sim = stack.enter_context(design.open(device, baud, model.bits))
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
            board_or_sim.resume_faults(resumed, model)
            note(f"resuming at step {resumed}")
        if series is None:
            from hwres.data.live import LiveReader

            pieces = stream.live(LiveReader(sys.stdin, Columns.of(model), missing or (), note))
        else:
            pieces = stream.pieces(series)
        advance = (
            None
            if series is None or out == STDOUT
            else stack.enter_context(progress("Running", len(series) - resumed))
        )
        for first, piece, result in stream.run(pieces, states=bool(report)):
            events.extend(result.events)
            if recording:
                recording.add(first, piece.y, result)
            if advance:
                advance(result.steps)
        hardware = board_or_sim.hardware

    if report and recording:
        from hwres.report.run import stream_page

        settings = {"model": model_path, "data": data, "device": device, "recovery": recovery, "check": check}
        settings |= {name: str(value) for name, value in vars(hardware).items()}
        stream_page(stream, recording, faults, list(events), settings).write(report)
    _conclude(stream, list(events), out, as_json)


def _conclude(stream: "Stream", events: list[Event], out: str | None, as_json: bool) -> None:
    done, nrmse, context = stream.progress, stream.score.nrmse, stream.controller.context
    steps, pruned = context.position, context.model.pruned_neurons
    if done.clipped:
        note(f"{done.clipped:,} rows had an input beyond the model's range, and were clipped")
    summary = f"{steps:,} steps ({done.invalid:,} not valid), {done.checked:,} states checked"
    summary += "" if math.isnan(nrmse) else f", NRMSE {nrmse:.4g}"
    summary += f", pruned {', '.join(map(str, pruned))}" if pruned else ""
    facts = {
        "steps": steps,
        "states_checked": done.checked,
        "nrmse": nrmse,
        "pruned": pruned,
        "events": events,
        "invalid": done.invalid,
        "clipped": done.clipped,
        "failure": stream.failure,
    }
    if out == STDOUT:
        note(summary)
    else:
        emit(as_json, facts, summary)
    if stream.failure:
        raise DeviceFailed(f"the device failed at step {steps}: {stream.failure}")

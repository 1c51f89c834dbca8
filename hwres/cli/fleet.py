"""`hwres fleet`: plan which device stands in for which, and serve several streams through failures."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from hwres.cli.output import JsonOption, emit, note, progress, table
from hwres.cli.paths import STDOUT, ReportOption, check_outputs, noted, series_of
from hwres.errors import DeviceFailed
from hwres.files import check_output_dir

app = typer.Typer(help="Let several devices stand in for one another.", rich_markup_mode=None)


@app.command()
def plan(
    toml: Annotated[
        Path, typer.Argument(metavar="TOML", help="A file with a [[node]] table for each device.")
    ],
    out: Annotated[Path, typer.Option("-o", "--out", metavar="DIR", help="The folder for the plan.")],
    as_json: JsonOption = False,
) -> None:
    """Train every node's models for the others' streams, and save which is best for each pair."""
    from hwres.fleet.plan import make_plan, plan_files
    from hwres.fleet.settings import read_fleet

    check_output_dir(out)
    settings = read_fleet(toml)
    nodes = [node.within(toml.parent) for node in settings.node]
    check_outputs(plan_files(out, len(nodes)), [toml, *(node.data for node in nodes)])
    series = {node.name: noted(node.read(settings.horizon)) for node in nodes}
    with progress("Planning", len(series)) as advance:
        made = make_plan(settings, series, advance)
    made.save(out, origin=toml.parent)
    graph = made.record.graph
    rows = [
        (
            e.failed,
            e.surrogate,
            e.strategy,
            e.rate or "-",
            e.bytes,
            e.error,
            e.test_error,
            graph.own_errors[e.failed],
        )
        for name in series
        for e, _ in graph.choices(name, "enhanced", 0)
    ]
    header = [
        "failed",
        "surrogate",
        "strategy",
        "rate",
        "bytes",
        "validation RMSE",
        "test RMSE",
        "own model's",
    ]
    result = {
        "graph": graph.edges,
        "own_errors": graph.own_errors,
        "neighbours": graph.neighbours,
        "plan": out,
    }
    emit(as_json, result, f"{table(header, rows)}\nSaved the plan to {out}")


@app.command()
def run(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder from `hwres fleet plan`.")],
    policy: Annotated[
        Literal["random", "enhanced", "guided", "balanced"],
        typer.Option(
            help="Which node takes over: a random one, with its own or its enhanced model, or the best."
        ),
    ] = "guided",
    share: Annotated[float, typer.Option(help="The share that `balanced` sends to the second best.")] = 0.25,
    out: Annotated[
        str | None, typer.Option(metavar="CSV", help="Write every row and its server; - is stdout.")
    ] = None,
    report: ReportOption = None,
    fail: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE@STEP[-END]", help="Treat a device as down for those rows. Repeatable."),
    ] = None,
    pace: Annotated[float | None, typer.Option(help="Rows a second.  [default: as fast as it goes]")] = None,
    retry: Annotated[float, typer.Option(help="Least seconds between tries of a device that is down.")] = 1.0,
    seed: Annotated[int, typer.Option(help="Draws the policies' choices.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Serve every node's stream on its device, and on a surrogate while that device is down."""
    import numpy as np

    from hwres.data.writer import write_csv
    from hwres.fleet.plan import load_plan, plan_files
    from hwres.fleet.serving import Fleet, Outage, ServiceOptions

    service = ServiceOptions(policy, share, pace, retry, [Outage.parse(text) for text in fail or ()], seed)
    stored = load_plan(folder)
    nodes = stored.record.nodes
    check_outputs([out, report], [*plan_files(folder, len(nodes)), *(node.data for node in nodes)], as_json)
    series = {node.name: series_of(stored.own[node.name], node.data, seed=node.seed) for node in nodes}
    fleet = Fleet(stored, series, service, lambda event: note(str(event)))
    with ExitStack() as stack:
        header = ["node", "step", "target", "prediction", "served_by"]
        writer = stack.enter_context(write_csv(out, header, live=True)) if out else None
        advance = stack.enter_context(progress("Serving", sum(map(len, series.values()))))
        for rows in stack.enter_context(closing(fleet.serve())):
            count = len(rows.prediction)
            if writer:
                steps = np.arange(rows.step, rows.step + count)
                writer.block(
                    [[rows.node] * count, steps, rows.target, rows.prediction, [rows.served_by] * count]
                )
            advance(count)
    if report:
        from hwres.report.fleet import fleet_page

        fleet_page(fleet).write(report)

    served = {name: {by: rows for (of, by), rows in fleet.load.items() if of == name} for name in series}
    result = {
        "steps": fleet.load.total(),
        "failovers": fleet.failovers,
        "served": served,
        "rmse": fleet.errors,
        "events": fleet.events,
        "report": report,
        "failure": fleet.failure,
    }
    lines = [
        (name, fleet.errors[name], ", ".join(f"{by} {rows:,}" for by, rows in served[name].items()))
        for name in series
    ]
    summary = f"Served {fleet.load.total():,} rows. Failovers: {fleet.failovers}\n"
    summary += table(["stream", "test RMSE", "rows by server"], lines)
    if out == STDOUT:
        note(summary)
    else:
        emit(as_json, result, summary)
    if fleet.failure:
        raise DeviceFailed(fleet.failure)

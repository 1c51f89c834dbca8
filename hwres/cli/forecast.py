"""`hwres forecast`: learn from a table, an alarm log, an event log or a campaign what comes next."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hwres.cli.output import JsonOption, emit, note, progress, table
from hwres.cli.paths import STDOUT, MissingOption, check_outputs
from hwres.errors import BadInput

if TYPE_CHECKING:
    from hwres.forecast.job import Forecast

_SHOWN = 10  # rows of each list; --out has them all
_RIVALS = {"campaign": "median of the same register and bit", "table": "median of similar rows"}


def command(
    data: Annotated[
        str, typer.Argument(metavar="TABLE", help="A table, alarm log, event log or campaign folder.")
    ],
    target: Annotated[
        str | None,
        typer.Option(help="A column. Logs also have duration and next; a campaign defaults to max_error."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Columns to forecast from. [default: all others]"),
    ] = None,
    missing: MissingOption = None,
    split: Annotated[float, typer.Option(help="The share of rows to learn from. The rest tests.")] = 0.7,
    log: Annotated[
        bool | None, typer.Option("--log/--linear", help="Work in ln(1 + value). [default: for logs' times]")
    ] = None,
    seed: Annotated[int, typer.Option(help="Draws the weights, and the split of rows without times.")] = 0,
    boosting: Annotated[bool, typer.Option(help="Compare with gradient boosting.")] = True,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the fitted forecaster.")] = None,
    load: Annotated[Path | None, typer.Option(metavar="FILE", help="Apply a saved forecaster.")] = None,
    out: Annotated[
        str | None, typer.Option("-o", "--out", metavar="CSV", help="Write the forecasts; - is stdout.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Forecast a column, a fault's duration, the time to the next fault, or the harm of untried faults."""
    from hwres.forecast import job
    from hwres.forecast.forecaster import Forecaster

    if load and (target or inputs or save or log is not None):
        raise BadInput("--load keeps the forecaster as it is: leave out --target, --inputs, --log and --save")
    check_outputs([out, save], [data, load, *_records_in(Path(data))], as_json)
    with progress("Forecasting"):
        if load:
            done = job.apply(Forecaster.load(load), data, missing)
        else:
            options: dict[str, Any] = {"split": split, "log": log, "seed": seed, "boosting": boosting}
            done = job.forecast(data, target, inputs=inputs or (), missing=missing, **options)
    for text in done.notes:
        note(text)
    if save:
        done.forecaster.save(save)
    if out:
        _write(done, out)
    result = _result(done)
    if out == STDOUT:
        note(_summary(done, result))
    else:
        emit(as_json, result, _summary(done, result))


def _records_in(folder: Path) -> list[Path]:
    from hwres.records.events import LOG_NAME
    from hwres.records.results import MANIFEST, Folder

    return [folder / LOG_NAME, folder / MANIFEST, *Folder(folder).parts()]


def _write(done: Forecast, out: str) -> None:
    from hwres.data.writer import write_csv

    columns: dict[str, Any]
    if done.ranking:
        columns = {"spec": done.ranking.specs, "risk": done.ranking.risks, "forecast": done.ranking.forecasts}
    else:
        columns = {name: values[done.rows] for name, values in done.cases.keys.items()}
        columns |= {"actual": done.cases.values[done.rows], "forecast": done.forecasts}
    with write_csv(out, list(columns)) as writer:
        writer.block(list(columns.values()))


def _result(done: Forecast) -> dict[str, Any]:
    import numpy as np

    cases = done.cases
    unknown = np.flatnonzero(np.isnan(cases.values[done.rows]))
    result = {
        "kind": cases.kind,
        "target": cases.target,
        "scale": "log" if cases.log else "linear",
        "rows": len(cases),
        "train_rows": len(done.parts.train),
        "test_rows": len(done.parts.test),
        **(asdict(done.scores) if done.scores else dict.fromkeys(("mae", "max_error", "baseline_mae"))),
        "method": done.forecaster.method,
        "perceptron_mae": done.perceptron_mae,
        "boosting_mae": done.boosting_mae,
        "hidden_neurons": [network.neurons for network in done.forecaster.estimator.grouped.networks],
        "unknown_rows": len(unknown),
        "forecasts": [
            {name: values[done.rows[at]] for name, values in cases.keys.items()}
            | {"forecast": done.forecasts[at]}
            for at in unknown[-_SHOWN:]
        ],
        "notes": done.notes,
    }
    if ranking := done.ranking:
        untried = zip(ranking.specs[:_SHOWN], ranking.risks, ranking.forecasts, strict=False)
        result |= {
            "risk_auc": done.risk_auc,
            "sites": ranking.sites,
            "untried_faults": len(ranking.specs),
            "untried": [{"spec": spec, "risk": risk, "forecast": value} for spec, risk, value in untried],
        }
    return result


def _summary(done: Forecast, result: dict[str, Any]) -> str:
    cases = done.cases
    parts = []
    if scores := done.scores:
        what = f"ln(1 + {cases.target})" if cases.log else cases.target
        errors = {
            "grouped perceptron": scores.mae if result["method"] == "perceptron" else done.perceptron_mae,
            "median": scores.baseline_mae,
            "running median" if cases.time is not None else _RIVALS[cases.kind]: scores.running_median_mae,
            "gradient boosting": done.boosting_mae,
        }
        rows = [(name, error) for name, error in errors.items() if error is not None]
        parts.append(
            f"Error in {what} on {result['test_rows']:,} of {len(cases):,} rows:\n"
            f"{table(['forecast by', 'mean error'], rows)}\n"
            f"The forecasts come from the {result['method']}. Their largest error is {scores.max_error:.4g}."
        )
    if done.ranking:
        sites = [(site.site, site.faults, site.harmful, site.risk) for site in done.ranking.sites[:_SHOWN]]
        parts.append(
            f"Sites by the chance that a fault corrupts or hangs (test AUC {done.risk_auc:.3f}):\n"
            + table(["site", "faults", "harmful", "risk"], sites)
        )
        parts += _listed(
            f"The riskiest of {result['untried_faults']:,} faults not yet injected:", result["untried"]
        )
    else:
        heading = f"The latest rows whose {cases.target!r} is not known, of {result['unknown_rows']:,}:"
        parts += _listed(heading, result["forecasts"])
    return "\n\n".join(parts)


def _listed(heading: str, rows: list[dict[str, Any]]) -> list[str]:
    return [f"{heading}\n{table(list(rows[0]), [list(row.values()) for row in rows])}"] if rows else []

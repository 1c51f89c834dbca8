"""One whole forecast: recognise the input, fit or apply a forecaster, and gather the results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hwres import checks
from hwres.arrays import Floats, Wide
from hwres.data.grid import count
from hwres.data.reader import Markers, Source, markers, read_table
from hwres.data.table import Table
from hwres.errors import BadInput, ToolchainNotFound
from hwres.forecast import campaigns, evaluation, logs
from hwres.forecast.cases import Cases
from hwres.forecast.forecaster import Estimator, Forecaster
from hwres.forecast.tables import table_cases
from hwres.records import events, results

KINDS = {"table": "a table", "alarms": "an alarm log", "events": "an event log", "campaign": "a campaign"}


@dataclass(frozen=True)
class Forecast:
    """`forecasts` are for `rows` of `cases`: the test rows, and those whose value is not known yet."""

    forecaster: Forecaster
    cases: Cases
    parts: evaluation.Split
    rows: Wide
    forecasts: Floats
    scores: evaluation.ForecastErrors | None  # None if no test row has a value
    notes: tuple[str, ...]
    perceptron_mae: float | None = None  # also where the median took its place
    boosting_mae: float | None = None
    ranking: campaigns.Ranking | None = None
    risk_auc: float | None = None


def forecast(
    data: Source,
    target: str | None = None,
    *,
    inputs: Sequence[str] = (),
    missing: Markers = None,
    split: float = 0.7,
    log: bool | None = None,
    seed: int = 0,
    boosting: bool = True,
) -> Forecast:
    """Fit a forecaster to `split` of a table, alarm log, event log or campaign, and test it on the rest."""
    checks.whole("seed", seed, 0, 2**32 - 1)
    cases, table = _read(data, target, inputs, missing)
    cases = cases if log is None else replace(cases, log=log)
    parts = evaluation.split(cases, split, seed)
    notes = list(cases.notes)
    if parts.unreliable:
        notes.append(f"left out {count(parts.unreliable, 'training row')} with most inputs missing")
    forecaster = evaluation.fit(cases, parts.train, seed, markers(missing))
    scores = evaluation.score(forecaster, cases, parts)
    if scores.mae > scores.baseline_mae:
        forecaster = forecaster.as_median()
        notes.append(
            "the perceptron did worse than the median on the test rows, so the median is the forecast"
        )
    if table is not None and cases.kind == "campaign":
        harmful = campaigns.harm(table)[parts.train]
        if np.ptp(harmful):
            forecaster = replace(forecaster, risk=Estimator.fit(cases, parts.train, harmful, seed, mean=True))
        else:
            notes.append(f"{'all' if harmful[0] else 'none'} of the faults did harm, so nothing is ranked")
    rival = None
    try:
        rival = evaluation.boosting_mae(cases, parts, seed) if boosting else None
    except ToolchainNotFound as error:
        notes.append(f"no comparison with gradient boosting: {error}")
    done = _results(forecaster, replace(cases, notes=tuple(notes)), table, parts)
    return replace(done, perceptron_mae=scores.mae, boosting_mae=rival)


def apply(forecaster: Forecaster, data: Source, missing: Markers = None) -> Forecast:
    """Forecast every row with a fitted forecaster, and score those that have a value."""
    absent = (*forecaster.missing, *markers(missing))
    cases, table = _read(data, forecaster.target, forecaster.inputs, absent, forecaster.source)
    if cases.kind != forecaster.source:
        raise BadInput(
            f"{cases.source} is {KINDS[cases.kind]}, but the forecaster was fitted to another kind"
        )
    known = np.flatnonzero(np.isfinite(cases.values))
    return _results(forecaster, replace(cases, log=forecaster.log), table, evaluation.Split(known[:0], known))


def _read(
    data: Source, target: str | None, inputs: Sequence[str], missing: Markers, expected: str | None = None
) -> tuple[Cases, Table | None]:
    path = Path(data) if isinstance(data, str | Path) else None
    if path and path.is_dir() and path.name == results.RESULTS:
        path = path.parent
    if path and (path.suffix.lower() == ".jsonl" or (path / events.LOG_NAME).is_file()):
        if inputs:
            raise BadInput("an event log has no columns to choose with --inputs")
        return logs.event_cases(path, target), None
    if path and path.is_dir() and not results.Folder(path).exists:
        raise BadInput(f"{path} is a folder with neither a campaign nor an event log ({events.LOG_NAME})")
    table = campaigns.read_results(path) if path and path.is_dir() else read_table(data, missing)
    if campaigns.is_campaign(table):
        return campaigns.campaign_cases(table, target, inputs), table
    if expected != "table" and logs.is_alarm_log(table, target):
        return logs.alarm_cases(table, target, inputs), table
    return table_cases(table, target, inputs, scored=expected is None), table


def _results(forecaster: Forecaster, cases: Cases, table: Table | None, parts: evaluation.Split) -> Forecast:
    rows = np.union1d(parts.test, np.flatnonzero(np.isnan(cases.values)))
    scores = evaluation.score(forecaster, cases, parts) if parts.test.size else None
    notes = (*cases.notes, *_defeats(scores))
    done = Forecast(forecaster, cases, parts, rows, forecaster.predict(cases, rows), scores, notes)
    if forecaster.risk is None or table is None:
        return done
    harmful = campaigns.harm(table)
    auc = campaigns.risk_auc(forecaster.risk.predict(cases, parts.test), harmful[parts.test])
    return replace(done, ranking=campaigns.rank(forecaster, cases, harmful), risk_auc=auc)


def _defeats(scores: evaluation.ForecastErrors | None) -> list[str]:
    """A note for each simple rival whose error is lower than the forecaster's."""
    if scores is None:
        return []
    rivals = {"median": scores.baseline_mae, "median of similar rows": scores.running_median_mae}
    return [
        f"these forecasts do worse than the {name}: their mean error is {scores.mae:.4g} against {error:.4g}"
        for name, error in rivals.items()
        if error is not None and error < scores.mae and not np.isclose(error, scores.mae, atol=0)
    ]

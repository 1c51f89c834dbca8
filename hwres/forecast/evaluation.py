"""Fitting a forecaster to one part of the cases, and scoring it and its rivals on the other."""

from dataclasses import dataclass

import numpy as np

from hwres import checks
from hwres.arrays import Flags, Floats, Wide
from hwres.errors import BadInput
from hwres.extras import require
from hwres.forecast.cases import Cases
from hwres.forecast.features import Features
from hwres.forecast.forecaster import Estimator, Forecaster

MIN_ROWS = 20
MAX_TRAINING_ROWS = 200_000  # networks this small gain nothing from more


@dataclass(frozen=True)
class Split:
    """The rows to learn from and to test on. `unreliable` counts those left out of learning."""

    train: Wide
    test: Wide
    unreliable: int = 0


@dataclass(frozen=True)
class ForecastErrors:
    """Errors on the test rows, on the forecaster's scale. `mae_in_units` is never logarithmic."""

    mae: float
    max_error: float
    baseline_mae: float
    running_median_mae: float | None
    mae_in_units: float


def split(cases: Cases, share: float, seed: int) -> Split:
    """The earlier `share` of a log, as far as it was known by then, or a random one of any other rows."""
    checks.real("--split", share, 0, 1, above=True, below=True)
    rows = np.flatnonzero(np.isfinite(cases.values))
    if len(rows) < MIN_ROWS:
        raise BadInput(
            f"{cases.source} has too few rows with a value of {cases.target!r} to learn from: "
            f"{len(rows)}, and at least {MIN_ROWS} are needed"
        )
    cut = min(round(share * len(rows)), len(rows) - 1)
    if cases.time is None or cases.known is None:
        rows = np.random.default_rng(seed).permutation(rows)
        train, test = rows[:cut], np.sort(rows[cut:])
    else:
        now = cases.time[rows[cut]]
        train, test = rows[cases.known[rows] < now], rows[cases.time[rows] >= now]
    reliable = _reliable(cases, train) if cases.kind == "table" else np.ones(len(train), bool)
    if reliable.sum() < MIN_ROWS // 2:
        raise BadInput(
            f"--split {share:g} leaves {reliable.sum()} rows of {cases.source} to learn from: too few"
        )
    return Split(train[reliable][-MAX_TRAINING_ROWS:], test, int((~reliable).sum()))


def fit(cases: Cases, rows: Wide, seed: int = 0, missing: tuple[str, ...] = ()) -> Forecaster:
    """A forecaster that has seen the values of `rows` alone."""
    target = scaled(cases, cases.values[rows])
    if np.ptp(target) == 0:
        raise BadInput(f"{cases.source}: {cases.target!r} is {cases.values[rows[0]]:g} in every training row")
    estimator = Estimator.fit(cases, rows, target, seed)
    return Forecaster(
        cases.kind, cases.target, cases.inputs, missing, cases.log, float(np.median(target)), estimator
    )


def scaled(cases: Cases, values: Floats) -> Floats:
    """Values on the scale that errors are measured on."""
    if cases.log and (values < 0).any():
        raise BadInput(f"{cases.source}: {cases.target!r} has negative values, so it has no log scale")
    return np.log1p(values) if cases.log else values


def score(forecaster: Forecaster, cases: Cases, parts: Split) -> ForecastErrors:
    """The forecaster beside the training rows' median, and the running median where there is one."""
    wanted = cases.values[parts.test]
    predicted = forecaster.predict(cases, parts.test)
    truth = scaled(cases, wanted)
    errors = np.abs(scaled(cases, predicted) - truth)
    rival = _rival(cases, parts)
    return ForecastErrors(
        float(errors.mean()),
        float(errors.max()),
        _mae(forecaster.median, truth),
        None if rival is None else _mae(np.where(np.isnan(rival), forecaster.median, rival), truth),
        _mae(predicted, wanted),
    )


def boosting_mae(cases: Cases, parts: Split, seed: int = 0) -> float:
    """The error of gradient-boosted trees with the same features, rows and loss. Needs scikit-learn."""
    ensemble = require("sklearn.ensemble", "learn")
    target = scaled(cases, cases.values[parts.train])
    features, x = Features.fit(cases, parts.train, target)
    trees = ensemble.HistGradientBoostingRegressor(loss="absolute_error", max_iter=300, random_state=seed)
    # This loss takes a tie for a forecast that is too low, so no tree splits where most rows hold the least
    # value, as in a campaign. A trace of noise sends ties both ways.
    noise = np.random.default_rng(seed).normal(0, 1e-9 * np.ptp(target), len(target))
    predicted = trees.fit(x, target + noise).predict(features.matrix(cases, parts.test))
    return _mae(predicted, scaled(cases, cases.values[parts.test]))


def _mae(predicted: Floats | float, wanted: Floats) -> float:
    return float(np.abs(predicted - wanted).mean())


def _reliable(cases: Cases, rows: Wide) -> Flags:
    """Rows that have at least half of the numeric inputs that most rows have."""
    known = (
        np.isfinite(values[rows]) for name, values in cases.numbers.items() if name not in cases.optional
    )
    present = [flags for flags in known if 2 * flags.sum() > len(rows)]
    return np.asarray(2 * sum(present, np.zeros(len(rows))) >= len(present))


def _rival(cases: Cases, parts: Split) -> Floats | None:
    if cases.rival is not None:
        return scaled(cases, cases.rival[parts.test])
    if cases.peers is None or not parts.train.size:
        return None
    import pandas

    codes = cases.peers.codes
    target = scaled(cases, cases.values[parts.train])
    medians = pandas.Series(target).groupby(codes[parts.train]).median()
    return np.asarray(medians.reindex(codes[parts.test]))

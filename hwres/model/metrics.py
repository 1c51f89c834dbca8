"""Prediction errors. Each is the mean over outputs, and leaves out rows whose target is NaN."""

import numpy as np
from numpy.typing import ArrayLike

from hwres.arrays import Floats
from hwres.errors import BadInput


def nrmse(prediction: ArrayLike, target: ArrayLike) -> float:
    """RMSE over the target's standard deviation; NaN if there is no target or it does not vary."""
    return float(np.mean([np.sqrt(_unexplained(*column)) for column in _columns(prediction, target)]))


def mae(prediction: ArrayLike, target: ArrayLike) -> float:
    """Mean absolute error, in the data's units."""
    columns = _columns(prediction, target)
    return float(np.mean([np.abs(error).mean() if error.size else np.nan for error, _ in columns]))


def r2(prediction: ArrayLike, target: ArrayLike) -> float:
    """The share of the target's variance that the prediction explains."""
    return float(np.mean([1 - _unexplained(*column) for column in _columns(prediction, target)]))


def _unexplained(error: Floats, target: Floats) -> float:
    varies = target.size and target.min() < target.max()
    return float(np.mean(error**2) / target.var()) if varies else np.nan


def _columns(prediction: ArrayLike, target: ArrayLike) -> list[tuple[Floats, Floats]]:
    """Each output's errors and targets. (steps,) and (steps, 1) are the same, and never broadcast."""
    predicted, wanted = (np.atleast_2d(np.asarray(values, np.float64).T) for values in (prediction, target))
    if predicted.shape != wanted.shape:
        raise BadInput(f"the prediction has shape {predicted.T.shape} and the target {wanted.T.shape}")
    return [
        ((got - want)[~np.isnan(want)], want[~np.isnan(want)])
        for got, want in zip(predicted, wanted, strict=True)
    ]

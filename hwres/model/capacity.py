"""Short-term memory capacity (Jaeger, 2001): how much of its past input a reservoir's state still holds."""

import numpy as np

from hwres import checks
from hwres.arrays import Floats
from hwres.model import golden
from hwres.model.model import Model

DELAYS = 40
# Enough for the zero state to be forgotten.
WARM_UP = 200


def forgetting_curve(model: Model, delays: int = DELAYS, amplitude: float = 0.5, seed: int = 0) -> Floats:
    """For each delay k = 1 to `delays`, the squared correlation between u[t-k] and its recall from x[t].

    The fixed-point reservoir is driven as it is, through its first input, by uniform noise within
    ±`amplitude` of full scale; training data spans ±0.5. Other inputs and any feedback are held at zero.
    A linear readout of the living neurons is fitted on the first half and scored on the second.
    """
    delays = checks.whole("delays", delays, 1, 10_000)
    peak = checks.real("amplitude", amplitude, 0, 1, above=True) * model.formats.one
    half = max(2000, 5 * model.neurons)
    first = WARM_UP + delays
    codes = np.zeros((first + 2 * half, model.inputs), np.int32)
    codes[:, 0] = np.random.default_rng(seed).uniform(-peak, peak, len(codes)).round()
    trace = golden.forced(model, codes, None, np.zeros((len(codes), model.outputs), np.int32))

    states = trace[first:, : model.neurons][:, model.alive].astype(np.float64)
    past = codes[np.arange(first, len(codes))[:, None] - np.arange(1, delays + 1), 0].astype(np.float64)
    fitted, scored = _centred(states[:half]), _centred(states[half:])
    # A penalty of one rounding error in all keeps the system regular when neurons are constant.
    gram = fitted.T @ fitted + np.eye(fitted.shape[1]) / 12
    recalled = scored @ np.linalg.solve(gram, fitted.T @ past[:half])
    actual = _centred(past[half:])
    spread = np.sum(recalled**2, axis=0) * np.sum(actual**2, axis=0)
    return np.asarray(np.sum(recalled * actual, axis=0) ** 2 / np.where(spread > 0, spread, 1))


def memory_capacity(model: Model, delays: int = DELAYS, amplitude: float = 0.5, seed: int = 0) -> float:
    """The sum of the forgetting curve: at most `delays`, and at most the number of living neurons."""
    return float(forgetting_curve(model, delays, amplitude, seed).sum())


def _centred(columns: Floats) -> Floats:
    return np.asarray(columns - columns.mean(axis=0))

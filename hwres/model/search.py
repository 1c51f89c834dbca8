"""Chooses hyperparameters on held-out training rows: a spread of trials, then a climb from the best."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from hwres.model.formats import Floats
from hwres.model.reservoir import Hyper

QUICK_TRIALS = 32
TUNE_TRIALS = 120

# Searched on a log scale. The leak's range runs past 1 so that many trials get exactly 1, often its best.
RANGES = {
    "input_scale": (0.03, 3.99),
    "bias_scale": (0.05, 2.5),
    "leak": (0.1, 1.8),
    "feedback_scale": (0.003, 3.99),
    "spectral_radius": (0.2, 1.4),
}


def search(
    score: Callable[[Hyper], float], held: Mapping[str, float], trials: int, rng: np.random.Generator
) -> Hyper:
    """The hyperparameters with the least `score` in so many trials, those in `held` staying as given."""
    start = Hyper(**held)
    names = [name for name in RANGES if name not in held]
    if not names:
        return start
    low, high = np.log([RANGES[name] for name in names]).T

    def at(point: Floats) -> Hyper:
        values = dict(zip(names, np.exp(low + point * (high - low)).tolist(), strict=True))
        hyper = replace(start, **values)
        return replace(hyper, leak=min(hyper.leak, 1.0))

    spread = trials // 2
    # A Latin hypercube: each hyperparameter's range is covered evenly, whatever the others do.
    points = [(np.log([getattr(start, name) for name in names]) - low) / (high - low)]
    points += list(np.column_stack([(rng.permutation(spread - 1) + 0.5) / (spread - 1) for _ in names]))
    scores = [score(at(point)) for point in points]
    best, least = points[int(np.argmin(scores))], min(scores)
    step = np.zeros(len(names))
    for size in np.geomspace(0.2, 0.06, trials - spread):
        # A step that gained is tried again.
        step = step if step.any() else rng.normal(0, size, len(names))
        point = np.clip(best + step, 0, 1)
        if (result := score(at(point))) < least:
            best, least = point, result
        else:
            step = np.zeros(len(names))
    return at(best)

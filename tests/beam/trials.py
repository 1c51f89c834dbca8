"""Seeded beam tests of a known Weibull curve, for measuring how often the fit's limits cover it."""

import numpy as np
from scipy import stats

from hwres.beam import weibull

LETS = np.array([1, 2.5, 4, 7, 12, 20, 35, 60])
TRUTH = {"saturation": 1e-8, "onset": 1.8, "width": 14, "shape": 1.6}


def curve(lets):
    shape, onset, width = TRUTH["shape"], TRUTH["onset"], TRUTH["width"]
    return TRUTH["saturation"] * stats.weibull_min.cdf(lets, shape, loc=onset, scale=width)


def covered(trials, *, own=0.0, shared=0.0, stated=0.0, fluence=1e11):
    """The trials in which each parameter's limits hold its true value.

    The true fluence has an `own` error at each LET and a `shared` one. The fit is told `stated`.
    All three are relative, at 95% confidence.
    """
    rng = np.random.default_rng(0)
    hits = dict.fromkeys(TRUTH, 0)
    for _ in range(trials):
        errors = (own * rng.normal(size=len(LETS)) + shared * rng.normal()) / stats.norm.ppf(0.975)
        events = rng.poisson(curve(LETS) * fluence * (1 + errors))
        fit = weibull.fit(LETS, events, np.full(len(LETS), fluence), stated)
        for name, true in TRUTH.items():
            hits[name] += getattr(fit, name).low <= true <= getattr(fit, name).high
    return hits

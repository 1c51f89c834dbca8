"""RAFT-ESN's results (Sun, Gao and Wang, Information 14(5):266, 2023) beside hwres's, and reservoirpy's.

The paper's settings: spectral radius 0.8, density 0.1, the first half trains, a tenth of the neurons fail,
and each figure is the mean of five runs. These five seeds played no part in developing the tuner.
"""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

import hwres
from hwres.data.series import read_series
from hwres.data.tasks import task
from hwres.model.metrics import nrmse
from hwres.training.refine import CHECKS
from hwres.training.search import TUNE_TRIALS, search
from hwres.training.training_set import FOLDS
from scripts.common import data_folder, markdown_table
from scripts.reproductions._shared import a_tenth, float_reservoir, lte_series, recovered, second_half_error
from scripts.results import publish

COMMAND = "scripts/reproduce raft"
SEEDS = range(101, 106)
WASHOUT = 100
# The paper's NRMSE, healthy and recovered.
SYNTHETIC = {
    "Hénon": ("henon", "none", (0.0486, 0.0704)),
    "MSO": ("mso", "none", (0.0127, 0.0077)),
    "NARMA10, measured feedback": ("narma10", "measured", (0.2073, 0.2023)),
    "NARMA10, free feedback": ("narma10", "free", None),
    "NARMA10, no feedback": ("narma10", "none", None),
}
LTE = {"car": (0.0954, 0.0921), "pedestrian": (0.1471, 0.2197), "train": (0.1003, 0.0988)}
# A random reservoir of levels: with the radius given, no delay line is tried.
AS_IN_THE_PAPER = {"spectral_radius": 0.8, "differences": False}
TRAINING = {
    "Plain": {},
    "Tuned, W random": {"tune": True, "tune_recurrent": False},
    "Tuned": {"tune": True},
}


@dataclass(frozen=True)
class Trial:
    """A model trained on the first half of a series, and the neurons that it is to lose."""

    u: np.ndarray
    y: np.ndarray
    model: hwres.Model
    lost: list[int]

    @classmethod
    def of(cls, u, y, seed, **options):
        half = len(u) // 2
        model = hwres.train(u[:half], y[:half], seed=seed, washout=WASHOUT, **options)
        return cls(u, y, model, a_tenth(model, [seed, 1]))

    def errors(self):
        """Healthy and recovered NRMSE by the golden model."""
        models = self.model, self.model.pruned(self.lost)
        return [second_half_error(model.predict(self.u, self.y), self.y) for model in models]

    def error_on_rtl(self):
        """Recovered NRMSE on the RTL."""
        predictions = recovered("sim", self.model, self.lost, len(self.u) // 4, self.u, self.y)
        return second_half_error(predictions, self.y)


def mean_errors(runs):
    return np.mean([run.errors() for run in runs], axis=0)


def synthetic_table():
    rows = []
    for label, (name, feedback, paper) in SYNTHETIC.items():
        print(f"{label}...", file=sys.stderr)
        if paper:
            rows.append([label, "Paper", *map(str, paper), ""])
        for training, options in TRAINING.items():
            runs = [
                Trial.of(*task(name, 3000, seed), seed, feedback=feedback, **AS_IN_THE_PAPER, **options)
                for seed in SEEDS
            ]
            rows.append([label, training, *mean_errors(runs), np.mean([run.error_on_rtl() for run in runs])])
    return markdown_table(["Task", "Training", "Healthy", "Recovered", "Recovered on the RTL"], rows)


def lte_table():
    rows = []
    for name, paper in LTE.items():
        series = lte_series(name)
        # The paper smooths the whole trace. A centred filter shows each input something of its target.
        smooth = gaussian_filter1d(series.u, 1.0, axis=0)
        for smoothing, u, y in (("none", series.u, series.y), ("centred, 1 s", smooth[:-1], smooth[1:])):
            last_value = second_half_error(u, y)
            for training, tune in (("Plain", False), ("Tuned", True)):
                runs = [Trial.of(u, y, seed, neurons=50, tune=tune, **AS_IN_THE_PAPER) for seed in SEEDS]
                rows.append([name, smoothing, training, *mean_errors(runs), last_value])
        rows.append([name, "width not stated", "Paper", *map(str, paper), ""])
    return markdown_table(["Trace", "Smoothing", "Training", "Healthy", "Recovered", "Last value"], rows)


def float_rival(u, y, seed):
    """reservoirpy's test NRMSE after hwres's own search, on the same held-out rows and scaled data.

    It gets a trial for every time that `tune` consults those rows, each with its best of 17 penalties, and
    dense input weights, a bias and an input-to-readout connection, as hwres has.
    """
    from reservoirpy.nodes import Ridge

    half = len(u) // 2
    low, high = u[:half].min(axis=0), u[:half].max(axis=0)
    scaled = (u - (low + high) / 2) / (high - low)
    known = np.flatnonzero(np.isfinite(y[:half]).all(axis=1) & (np.arange(half) >= WASHOUT))
    fit, held = np.split(known, [len(known) * (FOLDS - 1) // FOLDS])

    def features(hyper, rows):
        node = float_reservoir(100, hyper, seed)
        return np.hstack([node.run(scaled[:rows]), scaled[:rows]])

    def best_penalty(hyper):
        """The held-out error and the penalty; one SVD gives Ridge's answer for every penalty."""
        X = features(hyper, half)
        X = X - X[fit].mean(axis=0)
        Y = y[:half] - y[fit].mean(axis=0)
        left, values, right = np.linalg.svd(X[fit], full_matrices=False)
        along = left.T @ Y[fit]
        onto = X[held] @ right.T
        return min(
            (nrmse(onto * (values / (values**2 + penalty)) @ along, Y[held]), penalty)
            for penalty in 10.0 ** np.arange(-13, 4)
        )

    trials = TUNE_TRIALS + CHECKS + 1
    hyper = search(
        lambda trial: best_penalty(trial)[0], {"feedback_scale": 0}, trials, np.random.default_rng(seed)
    )
    X = features(hyper, len(u))
    readout = Ridge(best_penalty(hyper)[1], solver="svd").fit(X[known], y[known])
    return second_half_error(readout.run(X), y)


def mackey_glass(horizon, seed, *, rounded=False):
    """With `rounded`, the input is what a 16-bit word holds of it, for reservoirpy as for hwres."""
    values = task("mackey-glass", 3000 + horizon, seed)[0]
    u = values[:-horizon]
    step = np.ptp(values[:1500]) / 2**15
    middle = (u[:1500].min() + u[:1500].max()) / 2
    return np.rint((u - middle) / step) * step + middle if rounded else u, values[horizon:]


def recorded(file, column, seed):
    """The first 6,000 rows, the same for every seed."""
    series = read_series(data_folder() / file, column, missing=["-200"])
    return series.u[:6000], series.y[:6000]


RIVAL_SERIES = {
    "Mackey-Glass, 1 ahead": partial(mackey_glass, 1),
    "The same, input rounded to 16 bits": partial(mackey_glass, 1, rounded=True),
    "Mackey-Glass, 10 ahead": partial(mackey_glass, 10),
    "Mackey-Glass, 84 ahead": partial(mackey_glass, 84),
    "Machine temperature": partial(recorded, "machine-temperature.csv", "value"),
    "Air quality, benzene": partial(recorded, "air-quality.csv", "C6H6(GT)"),
}


def reservoirpy_table():
    rows = []
    for label, series in RIVAL_SERIES.items():
        print(f"{label}...", file=sys.stderr)
        errors = []
        for seed in SEEDS:
            u, y = series(seed)
            healthy, _ = Trial.of(u, y, seed, tune=True).errors()
            errors.append([second_half_error(u, y), float_rival(u, y, seed), healthy])
        rows.append([label, *np.mean(errors, axis=0)])
    return markdown_table(["Series", "Last value", "reservoirpy (float)", "hwres, tuned (16 bits)"], rows)


def main():
    publish("training", "synthetic", COMMAND, synthetic_table())
    publish("training", "lte", COMMAND, lte_table())
    publish("training", "reservoirpy", COMMAND, reservoirpy_table())

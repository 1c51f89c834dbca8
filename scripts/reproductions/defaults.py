"""The default forecaster beside the simple answers: the last value, and ridge autoregression.

The seeds played no part in developing the search. The recorded series did.
"""

import sys

import numpy as np

import hwres
from hwres.data.series import read_series
from hwres.data.tasks import task
from hwres.training.baseline import linear_predictions
from hwres.training.delay_line import is_delay_line
from scripts.common import data_folder, markdown_table
from scripts.reproductions._shared import a_tenth, second_half_error
from scripts.results import publish

COMMAND = "scripts/reproduce defaults"
SEEDS = range(801, 806)
# NMHC(GT) is left out, since it has no values in the test rows.
AIR = (
    "CO(GT) PT08.S1(CO) C6H6(GT) PT08.S2(NMHC) NOx(GT) PT08.S3(NOx) NO2(GT) PT08.S4(NO2) PT08.S5(O3) T RH AH"
)
# A label, then the file, its column and its mark for a missing value.
RECORDED = {
    "Airline passengers": ("airline-passengers.csv", "Passengers", None),
    "Mauna Loa CO2": ("co2.csv", "4", None),
    "Machine temperature": ("machine-temperature.csv", "value", None),
    **{f"LTE, {name}": (f"lte/{name}.csv", "DL_bitrate", None) for name in ("car", "pedestrian", "train")},
    **{f"Air quality, {column}": ("air-quality.csv", column, "-200") for column in AIR.split()},
    **{
        f"GNFUV {node}, {column.lower()}": (f"gnfuv/{node}.xlsx", column, "None")
        for node in ("pi2", "pi3", "pi4", "pi5")
        for column in ("Temperature", "Humidity")
    },
    **{f"Accelerometer, {axis}": ("accelerometer.csv", axis, None) for axis in "xyz"},
}
TIME = np.arange(2001)
DRAWN = {
    "Random walk": lambda noise: noise.cumsum(),
    "Random walk with drift": lambda noise: (noise + 0.1).cumsum(),
    "Ramp with noise": lambda noise: 0.05 * TIME + noise,
    "Ramp with a season and noise": lambda noise: 0.05 * TIME + 5 * np.sin(TIME * np.pi / 12) + noise,
}
BUILT_IN = {
    "Hénon": ("henon", "none"),
    "MSO": ("mso", "none"),
    "Mackey-Glass": ("mackey-glass", "none"),
    "NARMA10": ("narma10", "none"),
    "NARMA10, measured feedback": ("narma10", "measured"),
}


def simple_errors(u, y):
    return [second_half_error(u, y), second_half_error(linear_predictions(u, y, len(u) // 2), y)]


def trained(u, y, seed, **options):
    """A model of the first half, and its errors on the second, whole and with a tenth of it pruned."""
    model = hwres.train(u[: len(u) // 2], y[: len(u) // 2], seed=seed, **options)
    models = model, model.pruned(a_tenth(model, [seed, 1]))
    return model, [second_half_error(each.predict(u, y), y) for each in models]


def choices(models):
    """What the search chose, in words."""
    kinds = [
        ("delay line" if is_delay_line(model) else "random") + (" of changes" if model.differenced else "")
        for model in models
    ]
    return ", ".join(f"{kind} ({kinds.count(kind)})" for kind in dict.fromkeys(kinds))


def compared(label, simple, runs):
    models, errors = zip(*runs, strict=True)
    whole, pruned = np.mean(errors, axis=0)
    return [label, *simple, whole, f"{whole / min(simple):.3f}", pruned, choices(models)]


def simple_answers_table():
    rows = []
    for label, (file, column, missing) in RECORDED.items():
        print(f"{label}...", file=sys.stderr)
        series = read_series(data_folder() / file, [column], missing=missing)
        runs = [trained(series.u, series.y, seed) for seed in SEEDS]
        rows.append(compared(label, simple_errors(series.u, series.y), runs))
    for label, shape in DRAWN.items():
        drawn = {seed: shape(np.random.default_rng(seed).normal(size=len(TIME))) for seed in SEEDS}
        simple = np.mean([simple_errors(x[:-1], x[1:]) for x in drawn.values()], axis=0)
        rows.append(compared(label, simple, [trained(x[:-1], x[1:], seed) for seed, x in drawn.items()]))
    header = [
        "Series",
        "Last value",
        "Autoregression",
        "hwres",
        "Over the better",
        "A tenth pruned",
        "Chosen",
    ]
    return markdown_table(header, rows)


def built_in_table():
    rows = []
    for label, (name, feedback) in BUILT_IN.items():
        random, default = (
            [trained(*task(name, seed=seed), seed, feedback=feedback, **options) for seed in SEEDS]
            for options in ({"spectral_radius": 0.8, "differences": False}, {})
        )
        means = [np.mean([errors for _, errors in runs], axis=0) for runs in (random, default)]
        rows.append([label, *np.transpose(means).ravel(), choices([model for model, _ in default])])
    header = ["Task", "Random reservoir", "Default", "Random reservoir, pruned", "Default, pruned", "Chosen"]
    return markdown_table(header, rows)


def main():
    publish("jobs", "built-in", COMMAND, built_in_table())
    publish("jobs", "simple-answers", COMMAND, simple_answers_table())

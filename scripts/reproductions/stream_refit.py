"""Repair without the training rows, beside a refit on them."""

from dataclasses import replace

import numpy as np

import hwres
from hwres.data.tasks import task
from hwres.model.metrics import nrmse
from scripts.common import markdown_table
from scripts.reproductions._shared import a_tenth, lte_series, recovered
from scripts.results import publish

SEEDS = range(201, 206)
FAULT_STEP = 1000
FEWEST_SCORED_ROWS = 300


def henon(seed):
    return task("henon", 4000, seed)


def lte(name):
    series = lte_series(name)
    return lambda seed: (series.u, series.y)


def errors(u, y, seed):
    """NRMSE on the rows after the fault: unbroken, refitted on the training rows, and without them."""
    split = len(u) // 2
    model = hwres.train(u[:split], y[:split], seed=seed)
    # In a short trace, the stream has to begin among the training rows.
    first = min(split, len(u) - FAULT_STEP - FEWEST_SCORED_ROWS)
    u, y = u[first:], y[first:]
    lost = a_tenth(model, [seed, 1])
    on_stream = recovered("model", replace(model, series=None), lost, FAULT_STEP, u)
    after = slice(FAULT_STEP, None)
    candidates = model.predict(u), model.pruned(lost).predict(u), on_stream
    return [nrmse(predictions[after], y[after]) for predictions in candidates]


def table():
    sources = {"Hénon": henon} | {f"LTE, {name}": lte(name) for name in ("car", "pedestrian", "train")}
    rows = []
    for label, source in sources.items():
        unbroken, full, stream = np.mean([errors(*source(seed), seed) for seed in SEEDS], axis=0)
        rows.append([label, unbroken, full, stream, f"{stream / full:.3f}"])
    return markdown_table(
        ["Series", "Unbroken", "Refit on the training rows", "Refit on the stream", "Ratio"], rows
    )


def main():
    publish("jobs", "stream-refit", "scripts/reproduce stream_refit", table())

"""The share of held-out healthy rows that an anomaly threshold flags, beside the share that was asked for."""

from dataclasses import replace

import numpy as np
import pandas as pd
from reservoirpy import ESN
from scipy.signal import lfilter

import hwres
from hwres.data.tasks import task
from hwres.model import golden
from hwres.model.recordings import DeviceRows
from scripts.common import data_folder, markdown_table
from scripts.reproductions._shared import a_tenth
from scripts.results import publish

SEEDS = range(7001, 7006)
RATES = (0.05, 0.01)
ROWS = 8000
STREAM_ROWS = 1000
HEADER = ["Series", "Asked", "hwres", "Repaired", "Repaired from the stream", "reservoirpy"]


def ahead(x):
    return x[:-1], x[1:]


def healthy_series():
    rng = np.random.default_rng(0)
    yield "Hénon", task("henon", ROWS)
    yield "NARMA10", task("narma10", ROWS)
    yield "Mackey-Glass with noise", ahead(task("mackey-glass", ROWS)[0] + rng.normal(0, 0.01, (ROWS, 1)))
    yield (
        "Resonator, heavy-tailed noise",
        ahead(lfilter([1], [1, -1.6, 0.8], rng.standard_t(3, ROWS))[:, None]),
    )
    machine = pd.read_csv(data_folder() / "machine-temperature.csv")
    healthy = machine[machine["timestamp"].between("2013-12-18", "2014-01-27")]
    yield "Machine temperature", ahead(healthy[["value"]].to_numpy())
    fan = pd.read_csv(data_folder() / "accelerometer.csv").query("wconfid == 1 and pctid == 60")
    yield "Fan, three axes", ahead(fan[["x", "y", "z"]].to_numpy())
    air = pd.read_csv(data_folder() / "air-quality.csv", sep=";", decimal=",")[["T"]].dropna()
    yield "Air temperature", ahead(air[air["T"] > -200].to_numpy())
    for trace in ("car", "pedestrian", "train"):
        rates = pd.read_csv(data_folder() / "lte" / f"{trace}.csv")[["DL_bitrate"]]
        yield f"LTE throughput, {trace}", ahead(rates.to_numpy(float))


def hwres_rates(u, y, half, seed):
    """For each of RATES: as trained, after a refit on the training rows, and after one on the stream."""
    trained = hwres.train(u[:half], y[:half], false_alarms=RATES[0], seed=seed)
    lost = a_tenth(trained, seed)
    codes = trained.encode(u[:half])[0]
    stream = DeviceRows(codes[-STREAM_ROWS:], golden.outputs(trained, codes)[0][-STREAM_ROWS:])
    for rate in RATES:
        # The rate plays no part in the search, so a refit gives the model that `train` would.
        model = replace(trained, false_alarms=rate).pruned([])
        models = model, model.pruned(lost), model.pruned(lost, stream)
        yield [each.anomalous(each.predict(u), y)[half:].mean() for each in models]


def reservoirpy_rates(u, y, half, seed):
    u, y = ((rows - rows[:half].mean(axis=0)) / rows[:half].std(axis=0) for rows in (u, y))
    esn = ESN(units=100, sr=0.8, input_scaling=0.3, bias=0.3, ridge=1e-4, seed=seed)
    esn.fit(u[:half], y[:half], warmup=100).reset()
    residuals = np.abs(esn.run(u) - y).max(axis=1)
    return [np.mean(residuals[half:] > np.quantile(residuals[100:half], 1 - rate)) for rate in RATES]


def cell(share, asked):
    return f"{share:.2%}" if asked / 2 <= share <= asked * 2 else f"**{share:.2%}**"


def main():
    rows = []
    for name, (u, y) in healthy_series():
        half = len(u) // 2
        shares = [
            np.column_stack([list(hwres_rates(u, y, half, seed)), reservoirpy_rates(u, y, half, seed)])
            for seed in SEEDS
        ]
        for rate, means in zip(RATES, np.mean(shares, axis=0), strict=True):
            rows.append([name, f"{rate:.0%}", *(cell(share, rate) for share in means)])
    note = "A share in bold is more than a factor of two from that asked."
    publish("jobs", "anomalies", "scripts/reproduce anomalies", f"{markdown_table(HEADER, rows)}\n\n{note}")

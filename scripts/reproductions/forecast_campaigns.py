"""Forecasts of the harm that an SEU does, learnt from campaigns on the unprotected core."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hwres.forecast.job import forecast
from scripts.common import markdown_table
from scripts.reproductions.forecast_alarms import HEADER, errors
from scripts.results import publish

CAMPAIGNS = (("henon", 10_000), ("mackey-glass", 10_000), ("henon", 3_000))


def hwres(*words):
    subprocess.run([sys.executable, "-m", "hwres", *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def main():
    rows = []
    for task, faults in CAMPAIGNS:
        with TemporaryDirectory() as folder:
            model = Path(folder) / "model.npz"
            campaign = Path(folder) / "campaign"
            hwres("train", task, "-o", model)
            hwres(
                "campaign", model, task, "-o", campaign, "--protection=none", "--seed=1", f"--faults={faults}"
            )
            result = forecast(campaign)
        rows.append([task, f"{faults:,}", *errors(result), f"{result.risk_auc:.2f}"])
    table = markdown_table(["Task", "Faults", *HEADER, "Risk AUC"], rows)
    publish("forecast", "campaigns", "scripts/reproduce forecast_campaigns", table)

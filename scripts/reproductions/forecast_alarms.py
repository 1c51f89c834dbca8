"""Forecasts of the duration of an alarm, and of the time to the next, on a telecom network's alarm log."""

from hwres.forecast.job import forecast
from scripts.common import data_folder, markdown_table
from scripts.results import publish

HEADER = ["Median", "Median of similar rows", "Perceptron", "Boosting"]


def errors(result):
    """The mean absolute errors under HEADER."""
    scores = result.scores
    figures = scores.baseline_mae, scores.running_median_mae, result.perceptron_mae, result.boosting_mae
    return [f"{figure:.3f}" for figure in figures]


def main():
    log = data_folder() / "alarms.csv"
    rows = [[f"ln(1 + {target})", *errors(forecast(log, target))] for target in ("duration", "next")]
    table = markdown_table(["Target", *HEADER], rows)
    publish("forecast", "alarms", "scripts/reproduce forecast_alarms", table)

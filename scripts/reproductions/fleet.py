"""The experiment of Wang et al. (2024, doi 10.1515/comp-2023-0116) with SVR, on subsampled data.

The paper chooses and scores strategies on the same folds. Here the test rows choose nothing.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVR

from hwres.data.reader import read_table
from hwres.fleet.graph import Graph
from hwres.fleet.guidance import RATES, STRATEGIES, Search, guide, rmse
from hwres.fleet.learners import Regressor
from hwres.training.dataset import Dataset
from hwres.training.threads import one_thread
from scripts.common import data_folder, markdown_table
from scripts.results import publish

SEEDS = range(5)
ROWS = 1000  # of each node, drawn at random
TEST_SHARE = 0.25
LEARNER = Regressor(
    TransformedTargetRegressor(make_pipeline(StandardScaler(), SVR()), transformer=StandardScaler())
)
ROUTES = {"pi2": ["pi4", "pi5"], "pi3": ["pi4"], "pi4": ["pi2", "pi3"], "pi5": ["pi2"]}
POLICIES = {
    "random": "Random node, its own model",
    "enhanced": "Random node, its enhanced model",
    "balanced": "Guided, a quarter to the second best",
    "guided": "Guided",
}
CENTRAL = "One central model"
OWN = "Own model, or a copy of it"
SAMPLE = "A fifth of the failed node's rows alone"


def _rows(file: str, *columns: str) -> Dataset:
    """The last column is the target. Rows with a gap are left out."""
    table = read_table(str(data_folder() / file))
    values = np.column_stack([table.numbers(table.names.index(name)) for name in columns])
    values = values[~np.isnan(values).any(axis=1)]
    return Dataset(values[:, :-1], values[:, -1])


def _scenarios() -> Iterator[tuple[str, dict[str, Dataset], dict[str, list[str]] | None]]:
    yield "GNFUV", {name: _rows(f"gnfuv/{name}.xlsx", "Temperature", "Humidity") for name in ROUTES}, ROUTES
    plant = _rows("power-plant.csv", "AT", "V", "AP", "RH", "EP")
    clusters = GaussianMixture(3, n_init=3, random_state=0).fit_predict(scale(plant.x))
    yield "Power plant", {f"cluster {n}": plant[clusters == n] for n in range(3)}, None
    fan = _rows("accelerometer.csv", "wconfid", "x", "y", "z", "pctid")
    readings = Dataset(fan.x[:, 1:], fan.y)
    yield "Accelerometer", {f"weight {n}": readings[fan.x[:, 0] == n] for n in (1, 2, 3)}, None


def _trial(nodes: dict[str, Dataset], neighbours: dict | None, seed: int) -> tuple[dict[str, float], Graph]:
    """The nodes' mean test RMSE by each way of serving them when they are down, and the graph."""
    rng = np.random.default_rng(seed)
    train, test = {}, {}
    for name, rows in nodes.items():
        drawn = rows[rng.permutation(len(rows))[:ROWS]]
        cut = round(TEST_SHARE * len(drawn))
        test[name] = drawn[:cut]
        train[name] = drawn[cut:]
    graph = guide(LEARNER, train, test, Search(STRATEGIES, RATES, neighbours, seed=seed)).graph
    central = LEARNER.fit(Dataset.joined(train.values()), None)
    samples = {name: LEARNER.fit(rows[: round(max(RATES) * len(rows))], name) for name, rows in train.items()}
    return {
        CENTRAL: np.mean([rmse(central, rows) for rows in test.values()]),
        **{label: graph.expected_error(policy, 1) for policy, label in POLICIES.items()},
        SAMPLE: np.mean([rmse(samples[name], rows) for name, rows in test.items()]),
        OWN: graph.expected_error("guided", 0),
    }, graph


def _column(trials: list[tuple[dict[str, float], Graph]]) -> dict[str, str]:
    errors = {label: np.array([scores[label] for scores, _ in trials]) for label in trials[0][0]}
    graphs = [graph for _, graph in trials]
    chances = np.linspace(0, 1, 101)
    curve = np.mean([[graph.expected_error("guided", p) for p in chances] for graph in graphs], axis=0)
    ahead = chances[curve < errors[CENTRAL].mean()]
    chosen = Counter(edge.strategy for graph in graphs for edge in graph.edges)
    ratio = errors[POLICIES["enhanced"]].mean() / errors[POLICIES["random"]].mean()
    wins = (errors[POLICIES["guided"]] < errors[CENTRAL]).sum()
    return {
        **{label: f"{values.mean():.2f} ± {values.std(ddof=1):.2f}" for label, values in errors.items()},
        "Guided beats central at failure probabilities": f"to {ahead.max():.0%}" if len(ahead) else "none",
        "Draws in which it does so at 100%": f"{wins} of {len(trials)}",
        "Enhanced error over own, on a random node": f"{ratio:.2f}",
        "Strategies most chosen": ", ".join(
            f"{name} {n / chosen.total():.0%}" for name, n in chosen.most_common(3)
        ),
    }


def main() -> None:
    with one_thread():
        columns = {
            name: _column([_trial(nodes, neighbours, seed) for seed in SEEDS])
            for name, nodes, neighbours in _scenarios()
        }
    labels = next(iter(columns.values()))
    rows = [[label, *(column[label] for column in columns.values())] for label in labels]
    publish("fleet", "substitution", "scripts/reproduce fleet", markdown_table(["", *columns], rows))

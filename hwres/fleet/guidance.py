"""Trains every node's enhanced models, and finds the best one for each pair of nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations, product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hwres import checks
from hwres.checks import suggestion
from hwres.errors import BadInput
from hwres.fleet.graph import Edge, Graph
from hwres.fleet.learners import Learner, Regressor
from hwres.fleet.sharing import SUMMARIES, Fitted, adjacent, summaries
from hwres.training.dataset import Dataset
from hwres.training.threads import one_thread

STRATEGIES = (*SUMMARIES, *(f"A{name}" for name in SUMMARIES))  # with an A, only adjacent nodes share
COPY = "copy"  # the rival that shares no rows: the surrogate is sent the failed node's own model
RATES = (0.02, 0.05, 0.1, 0.15, 0.2)
MAX_NODES = 32
MIN_ROWS = 10
_VALIDATION = 0.2  # the last share of the training rows


@dataclass(frozen=True)
class Search:
    """The strategies and rates to try. A node not in `neighbours` is adjacent to those within `theta`."""

    strategies: Sequence[str] = (*STRATEGIES, COPY)
    rates: Sequence[float] = RATES
    neighbours: Mapping[str, Sequence[str]] | None = None
    theta: float | None = None
    seed: int = 0

    def check(self, names: Sequence[str]) -> None:
        checks.whole("the number of nodes", len(names), 2, MAX_NODES)
        checks.whole("the number of rates", len(self.rates), 1, 20)
        checks.whole("the number of strategies", len(self.strategies), 1, len(STRATEGIES) + 1)
        checks.whole("seed", self.seed, 0, 2**64 - 1)
        checks.real("theta", self.theta or 0, 0, 1e300)
        for strategy in self.strategies:
            checks.choice("a strategy", strategy, (*STRATEGIES, COPY))
        for rate in self.rates:
            checks.real("a mixing rate", rate, 0, 1, above=True)
        for name, others in (self.neighbours or {}).items():
            for each in (name, *others):
                if each not in names:
                    raise BadInput(f"there is no node {each!r} to be a neighbour; {suggestion(each, names)}")
            if name in others:
                raise BadInput(f"node {name!r} cannot be its own neighbour")


@dataclass(frozen=True)
class Guidance:
    """A graph and its models, fitted on all training rows. `enhanced` is by (surrogate, failed)."""

    graph: Graph
    own: dict[str, Any]
    enhanced: dict[tuple[str, str], Any]


def guide_regressor(
    estimator: Any,
    train: Mapping[str, tuple[ArrayLike, ArrayLike]],
    test: Mapping[str, tuple[ArrayLike, ArrayLike]],
    search: Search | None = None,
) -> Guidance:
    """`guide` for a scikit-learn regressor, and each node's (x, y) by its name."""

    def rows(part: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> dict[str, Dataset]:
        return {
            name: Dataset(checks.table(f"x of {name!r}", x), checks.table(f"y of {name!r}", y, 1)[:, 0])
            for name, (x, y) in part.items()
        }

    return guide(Regressor(estimator), rows(train), rows(test), search or Search())


def guide(
    learner: Learner,
    train: Mapping[str, Dataset],
    test: Mapping[str, Dataset],
    search: Search,
    progress: Callable[[], object] = lambda: None,
) -> Guidance:
    """Choose on the last fifth of each node's training rows, refit the choices on them all, and test those.

    `progress` is called once for each node.
    """
    search.check(list(train))
    _check_rows(train, test)
    given = {name: tuple(dict.fromkeys(others)) for name, others in (search.neighbours or {}).items()}
    neighbours = adjacent(train, search.theta) | given
    cuts = {name: len(rows) - round(_VALIDATION * len(rows)) for name, rows in train.items()}
    edges = []
    enhanced = {}
    with one_thread():
        trial = _Trainer(
            learner, {name: train[name][: cuts[name]] for name in train}, neighbours, search.seed
        )
        final = _Trainer(learner, train, neighbours, search.seed)
        for surrogate, failed in permutations(train, 2):
            held = train[failed][cuts[failed] :]
            errors = {
                (strategy, rate): rmse(trial.model(surrogate, failed, strategy, rate)[0], held)
                for strategy, rate in product(search.strategies, search.rates)
            }
            strategy, rate = min(errors, key=errors.__getitem__)
            model, size = final.model(surrogate, failed, strategy, rate)
            enhanced[surrogate, failed] = model
            edges.append(
                Edge(
                    surrogate,
                    failed,
                    strategy,
                    rate=None if strategy == COPY else rate,
                    bytes=size,
                    error=errors[strategy, rate],
                    test_error=rmse(model, test[failed]),
                    local_error=rmse(final.own[surrogate], test[failed]),
                    tried={each: min(errors[each, at] for at in search.rates) for each in search.strategies},
                )
            )
            if len(edges) % (len(train) - 1) == 0:
                trial.mixed.cache_clear()
                progress()
    own_errors = {name: rmse(model, test[name]) for name, model in final.own.items()}
    return Guidance(Graph(own_errors, neighbours, tuple(edges)), final.own, enhanced)


def rmse(model: Fitted, rows: Dataset) -> float:
    return float(np.sqrt(np.mean((np.ravel(model.predict(rows.x)) - rows.y) ** 2)))


class _Trainer:
    """Makes each summary and each model once."""

    def __init__(
        self,
        learner: Learner,
        nodes: Mapping[str, Dataset],
        neighbours: Mapping[str, Sequence[str]],
        seed: int,
    ) -> None:
        self._learner = learner
        self._nodes = nodes
        self._neighbours = neighbours
        self._seed = seed
        self.own = {name: learner.fit(rows, name) for name, rows in nodes.items()}
        self.mixed = cache(self._mix)
        self._summaries = cache(self._summarise)

    def model(self, surrogate: str, failed: str, strategy: str, rate: float) -> tuple[Fitted, int]:
        """The model, and the bytes that the surrogate is sent for it."""
        if strategy == COPY:
            return self.own[failed], self._learner.model_bytes(self.own[failed])
        near = self._neighbours[surrogate] if strategy.startswith("A") else self._nodes
        donors = tuple(name for name in self._nodes if name in near and name != surrogate)
        return self.mixed(surrogate, strategy.removeprefix("A"), rate, donors)

    def _mix(self, node: str, summary: str, rate: float, donors: tuple[str, ...]) -> tuple[Fitted, int]:
        if not donors:
            return self.own[node], 0
        learner = self._learner
        own = self._nodes[node]
        given = [self._summaries(donor, rate)[summary] for donor in donors]
        features = own.x.shape[1]
        size = sum(map(len, given)) * (features + 1) * learner.value_bytes
        if summary == "MD":  # no rows travel: only the model, the means, the deviations and one variance
            statistics = (2 * features + 1) * learner.value_bytes
            size = sum(learner.model_bytes(self.own[donor]) + statistics for donor in donors)
        return learner.fit(Dataset.joined([own, *given]), None), size

    def _summarise(self, node: str, rate: float) -> dict[str, Dataset]:
        rng = np.random.default_rng([self._seed, list(self._nodes).index(node), round(rate * 1e6)])
        return summaries(self._nodes[node], self.own[node], rate, rng)


def _check_rows(train: Mapping[str, Dataset], test: Mapping[str, Dataset]) -> None:
    if train.keys() != test.keys():
        raise BadInput("the training and the test rows must be of the same nodes")
    features = next(iter(train.values())).x.shape[1]
    for name in train:
        for part, rows, least in (("training", train[name], MIN_ROWS), ("test", test[name], 1)):
            if rows.x.shape != (len(rows), features):
                raise BadInput(f"node {name!r} has {part} inputs {rows.x.shape}, not {len(rows), features}")
            if len(rows) < least:
                raise BadInput(f"node {name!r} has {len(rows)} {part} rows, and needs at least {least}")

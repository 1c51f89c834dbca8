"""Summaries, adjacency, the guidance graph and its policies."""

import math

import numpy as np
import pytest

from hwres.errors import BadInput
from hwres.fleet.graph import Edge, Graph
from hwres.fleet.guidance import STRATEGIES, Search, guide_regressor
from hwres.fleet.sharing import adjacent, summaries
from hwres.training.dataset import Dataset


class Line:
    def predict(self, x):
        return 3 * x[:, 0]


def blob(rng, rows, centre=0.0, spread=1.0):
    x = rng.normal(centre, spread, (rows, 1))
    return Dataset(x, 3 * x[:, 0] + rng.normal(0, 0.5, rows))


def test_only_centroids_and_made_up_rows_are_not_real_rows():
    rng = np.random.default_rng(0)
    rows = blob(rng, 1000)
    made = summaries(rows, Line(), 0.05, rng)
    real = set(zip(rows.x[:, 0], rows.y, strict=True))
    counts = {name: len(real & set(zip(s.x[:, 0], s.y, strict=True))) for name, s in made.items()}
    assert [len(summary) for summary in made.values()] == [50] * 5
    assert (counts["GS"], counts["NCG"], counts["WG"], counts["MD"]) == (50, 50, 50, 0)
    assert counts["CG"] < 5


def test_centroids_are_the_means_of_well_separated_clusters():
    x = np.array([0.0, 1, 5, 100, 101, 105])[:, None]
    made = summaries(Dataset(x, 3 * x[:, 0]), Line(), 1 / 3, np.random.default_rng(0))
    assert sorted(made["CG"].x[:, 0]) == pytest.approx([2, 102])
    assert sorted(made["NCG"].y) == [3, 303]


def test_the_weighted_sample_favours_rare_rows():
    rng = np.random.default_rng(1)
    rows = Dataset.joined([blob(rng, 980), blob(rng, 20, spread=30)])
    made = summaries(rows, Line(), 0.1, rng)
    assert (abs(made["WG"].x) > 5).sum() > 3 * max(1, (abs(made["GS"].x) > 5).sum())


def test_made_up_rows_have_the_nodes_statistics_and_its_models_noise():
    rng = np.random.default_rng(2)
    made = summaries(blob(rng, 2000, 7, 2), Line(), 1.0, rng)["MD"]
    found = made.x.mean(), made.x.std(), (made.y - 3 * made.x[:, 0]).std()
    assert found == pytest.approx((7, 2, 0.5), rel=0.06)


def test_adjacent_nodes_have_both_near_means_and_near_deviations():
    rng = np.random.default_rng(3)
    nodes = {
        "a": blob(rng, 500),
        "b": blob(rng, 500, 0.1),
        "far": blob(rng, 500, 9),
        "wide": blob(rng, 500, 0, 8),
    }
    assert adjacent(nodes, 0.2) == {"a": ("b",), "b": ("a",), "far": (), "wide": ()}
    assert all(adjacent(nodes).values())


@pytest.fixture
def parts(need_module):
    """a and b see two stretches of one sine. c sees b's stretch, upside down."""
    need_module("sklearn")
    rng = np.random.default_rng(4)

    def node(low, sign):
        x = rng.uniform(low, low + 3, 100)
        return x, sign * np.sin(x)

    return [{"a": node(0, 1), "b": node(3, 1), "c": node(3, -1)} for _ in range(2)]


def guided(parts, **search):
    from sklearn.neighbors import KNeighborsRegressor

    return guide_regressor(KNeighborsRegressor(2), *parts, Search(**search))


def test_a_surrogate_does_best_on_rows_from_adjacent_nodes_when_others_mislead(parts):
    result = guided(parts, strategies=STRATEGIES, rates=(0.02, 0.2), neighbours={"a": ["b"]})
    edges = {(edge.surrogate, edge.failed): edge for edge in result.graph.edges}
    best = edges["a", "b"]
    assert (len(edges), list(best.tried)) == (6, list(STRATEGIES))
    assert (best.strategy[0], best.rate, best.error) == ("A", 0.2, min(best.tried.values()))
    assert best.test_error < 0.2 < best.local_error
    x, y = parts[1]["b"]
    assert best.test_error == pytest.approx(
        np.std(result.enhanced["a", "b"].predict(x[:, None]) - y), rel=0.1
    )


def test_bytes_count_every_row_that_the_surrogate_is_sent(parts):
    for strategy, donors in (("GS", 2), ("AGS", 1)):
        edge = guided(parts, strategies=[strategy], rates=[0.1], neighbours={"a": ["b"]}).graph.edges[0]
        assert edge.bytes == donors * 10 * 2 * 8


def test_a_copy_of_the_failed_nodes_model_is_chosen_where_it_wins(parts):
    graph = guided(parts, strategies=["GS", "copy"], rates=[0.05]).graph
    assert [(e.strategy, e.rate, e.test_error) for e in graph.edges if e.failed == "c"] == [
        ("copy", None, graph.own_errors["c"])
    ] * 2


def test_the_test_rows_choose_nothing(parts):
    train, test = parts
    negated = {name: (x, -y) for name, (x, y) in test.items()}
    one, other = (guided((train, rows), rates=(0.05, 0.2)).graph.edges for rows in (test, negated))
    assert [(e.strategy, e.rate, e.error) for e in one] == [(e.strategy, e.rate, e.error) for e in other]


def test_nodes_with_other_features_are_refused(parts):
    parts[0]["b"] = np.zeros((100, 2)), np.zeros(100)
    with pytest.raises(BadInput, match="node 'b' has training inputs"):
        guided(parts)


GRAPH = Graph(
    {"a": 1.0},
    {},
    tuple(
        Edge(name, "a", "GS", 0.1, 0, error, error, 10.0, {})
        for name, error in zip("bcd", (4, 2, 4), strict=True)
    ),
)


def chosen(policy, **options):
    return [(edge.surrogate, chance) for edge, chance in GRAPH.choices("a", policy, 0.25, **options)]


def test_policies_rank_live_surrogates_by_error_and_then_by_load():
    assert chosen("guided") == [("c", 1)]
    assert chosen("guided", live="bd".__contains__, load={"b": 2, "d": 1}.get) == [("d", 1)]
    assert chosen("balanced") == [("c", 0.75), ("b", 0.25)]
    assert chosen("balanced", live="d".__eq__) == [("d", 1)]
    assert chosen("random", live="bd".__contains__) == [("b", 0.5), ("d", 0.5)]
    assert chosen("enhanced", live=lambda _: False) == []


def test_expected_error_mixes_squared_errors_by_their_chances():
    squares = {"guided": 4, "balanced": 0.75 * 4 + 0.25 * 16, "enhanced": 12, "random": 100}
    for policy, square in squares.items():
        assert GRAPH.expected_error(policy, 0.3) == pytest.approx(math.sqrt(0.7 + 0.3 * square))

"""The guidance graph, and the policies by which a failed node's stream finds a surrogate in it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from hwres import checks

POLICIES = {
    "random": "a random live node, with its own model",
    "enhanced": "a random live node, with its best model for the stream",
    "guided": "the best live surrogate",
    "balanced": "the best, with a share sent to the second best",
}


@dataclass(frozen=True)
class Edge:
    """The best that `surrogate` can do for the stream of `failed`. Errors are RMSE in the target's units."""

    surrogate: str
    failed: str
    strategy: str
    rate: float | None  # the mixing rate; none for a copy
    bytes: int  # that the surrogate must be sent to make this model
    error: float  # on the validation rows, which chose it
    test_error: float
    local_error: float  # of the surrogate's own model, on the test rows
    tried: dict[str, float]  # each strategy's least error on the validation rows


@dataclass(frozen=True)
class Graph:
    """An edge for every ordered pair of nodes."""

    own_errors: dict[str, float]  # of each node's own model on its test rows
    neighbours: dict[str, tuple[str, ...]]
    edges: tuple[Edge, ...]

    def choices(
        self,
        failed: str,
        policy: str,
        share: float,
        live: Callable[[str], bool] = lambda name: True,
        load: Callable[[str], int] = lambda name: 0,
    ) -> list[tuple[Edge, float]]:
        """Where the policy sends a request, with the chance of each. Of equals, the less loaded is better."""
        checks.choice("policy", policy, tuple(POLICIES))
        edges = [edge for edge in self.edges if edge.failed == failed and live(edge.surrogate)]
        edges.sort(key=lambda edge: (edge.error, load(edge.surrogate)))
        if policy in ("random", "enhanced"):
            return [(edge, 1 / len(edges)) for edge in edges]
        chances = [1 - share, share] if policy == "balanced" and len(edges) > 1 else [1.0]
        return list(zip(edges, chances, strict=False))

    def expected_error(self, policy: str, probability: float, share: float = 0.25) -> float:
        """The nodes' mean test RMSE when each request finds its node down with this probability.

        As in the paper, the surrogates are taken to be up.
        """
        total = 0.0
        for name, own in self.own_errors.items():
            failed = sum(
                chance * (edge.local_error if policy == "random" else edge.test_error) ** 2
                for edge, chance in self.choices(name, policy, share)
            )
            total += math.sqrt((1 - probability) * own**2 + probability * failed)
        return total / len(self.own_errors)

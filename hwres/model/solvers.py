"""The seam between readout training and the solvers that it chooses by name.

To add a solver, write a module with the four members of `Solver` and name it in `SOLVERS`. It sees only
`Moments`, so it costs nothing per row. `hwres.model.readout` gathers the moments, quantises each
solution, keeps for each output the penalty with the least `loss` on held-out rows, and stores name,
options and penalties in the model, so that every refit after pruning uses them again.

A solver whose weak penalties can overfit wildly also has `caution(penalty)`, a factor on that penalty's
loss. Its penalty is then chosen over all five folds of the training rows, not on the last alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Protocol, cast

import numpy as np

from hwres import checks
from hwres.arrays import Floats
from hwres.errors import BadInput

SOLVERS = {"ridge": "hwres.model.ridge", "ftlca": "hwres.model.ftlca"}


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over rows of features Φ = [living states; inputs; ONE] and targets Y, full scale being 1."""

    gram: Floats  # ΦᵀΦ, (features, features)
    cross: Floats  # ΦᵀY, (features, outputs)
    energy: Floats  # the sum of Y², (outputs,)
    rows: int
    inputs: int = 0  # how many features, before the last, are inputs

    def __add__(self, other: "Moments") -> "Moments":
        sums = self.gram + other.gram, self.cross + other.cross, self.energy + other.energy
        return Moments(*sums, self.rows + other.rows, self.inputs)

    def squared_error(self, weights: Floats) -> Floats:
        """‖Y - Φw‖² of each output, for weights (features, outputs)."""
        error = self.energy + (weights * (self.gram @ weights - 2 * self.cross)).sum(axis=0)
        return np.asarray(np.maximum(error, 0))


class Solver(Protocol):
    """What a solver's module provides."""

    OPTIONS: Mapping[str, float]  # each option's default

    def penalties(self, options: Mapping[str, float]) -> Sequence[float]:
        """The penalties to choose among, weakest first. Raises BadInput for an option out of range."""

    def solve(
        self, moments: Moments, penalties: Sequence[float], options: Mapping[str, float]
    ) -> list[Floats]:
        """Real weights (features, outputs) for each penalty."""

    def loss(self, moments: Moments, weights: Floats, options: Mapping[str, float]) -> Floats:
        """The summed squared error to expect of each output, by which a penalty is chosen."""


@dataclass(frozen=True)
class Readout:
    """How a model's readout is fitted: the solver, its options, and each output's chosen penalty."""

    name: str = "ridge"
    options: Mapping[str, float] = field(default_factory=dict)
    penalties: tuple[float, ...] = ()
    nrmse: float | None = None  # on held-out rows, when the penalties were chosen

    @classmethod
    def checked(cls, name: str, options: Mapping[str, float] | None) -> "Readout":
        """A user's choice, with the solver's defaults filled in."""
        solver = cls(checks.choice("readout", name, tuple(SOLVERS))).solver
        filled = dict(solver.OPTIONS)
        for option, value in (options or {}).items():
            if option not in filled:
                raise BadInput(
                    f"the {name} readout has no option {option!r}; it has: {', '.join(filled) or 'none'}"
                )
            filled[option] = checks.real(f"readout option {option}", value, -1e300, 1e300)
        solver.penalties(filled)
        return cls(name, filled)

    @property
    def solver(self) -> Solver:
        return cast(Solver, import_module(SOLVERS[self.name]))

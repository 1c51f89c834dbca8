"""The interface of a readout solver, and the table of solvers by name.

To add a solver, write a module with the four members of `Solver` and name it in `SOLVERS`. It sees only
`Moments`, so it costs nothing per row. `fit.py` gathers the moments, quantises each
solution, keeps for each output the penalty with the least `loss` on held-out rows, and stores name,
options and penalties in the model, so that every refit after pruning uses them again.

A solver whose weak penalties can overfit wildly also has `caution(penalty)`, a factor on that penalty's
loss. Its penalty is then chosen over all five folds of the training rows, not on the last alone.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Protocol, cast

from hwres import checks
from hwres.arrays import Floats
from hwres.errors import BadInput
from hwres.model.moments import Moments
from hwres.model.parameters import Readout

# Imported on first use, since a model that only predicts needs no LAPACK.
SOLVERS = {"ridge": "hwres.training.readouts.ridge", "ftlca": "hwres.training.readouts.ftlca"}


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


def solver_named(name: str) -> Solver:
    return cast(Solver, import_module(SOLVERS[checks.choice("readout", name, tuple(SOLVERS))]))


def checked_readout(name: str, options: Mapping[str, float] | None) -> Readout:
    """A user's choice of solver and options, with the solver's defaults filled in."""
    solver = solver_named(name)
    filled = dict(solver.OPTIONS)
    for option, value in (options or {}).items():
        if option not in filled:
            hint = checks.suggestion(option, filled) if filled else "it has none"
            raise BadInput(f"the {name} readout has no option {option!r}; {hint}")
        filled[option] = checks.real(f"readout option {option}", value, -1e300, 1e300)
    solver.penalties(filled)
    return Readout(name, filled)

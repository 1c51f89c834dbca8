"""A trained fixed-point echo state network, with all that is needed to run, prune and refit it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hwres import checks
from hwres.arrays import Codes, Flags, Floats, Wide
from hwres.errors import BadInput
from hwres.files import PathLike, write_files
from hwres.model import golden, store
from hwres.model.encoding import Encoder
from hwres.model.layout import Layout, layout_of, prunable_parts
from hwres.model.parameters import ModelParameters, Readout, read_only


@dataclass(frozen=True, eq=False, repr=False)
class Model(ModelParameters):
    """An echo state network in the device's own integers.

        x[t] = (1-a)·x[t-1] + a·tanh(Win·u[t] + W·x[t-1] + Wback·y[t-1] + bias)
        y[t] = Wout·[x[t]; u[t]; 1]

    Its arrays are read-only; `dataclasses.replace` makes a changed model.
    """

    # Fits Wout again. `hwres.training` makes every model and supplies it, so this package needs no solver.
    refit: Callable[[Model], Model] = field(kw_only=True)

    def __repr__(self) -> str:
        return (
            f"Model(neurons={self.neurons}, inputs={self.inputs}, outputs={self.outputs}, bits={self.bits}, "
            f"feedback={self.feedback!r}, pruned={self.pruned_neurons}, "
            f"validation_nrmse={self.validation_nrmse:.4g})"
        )

    @cached_property
    def layout(self) -> Layout:
        """The weights as the golden kernel reads them."""
        return layout_of(self)

    def predict(self, u: ArrayLike, y: ArrayLike | None = None) -> Floats:
        """What the device outputs from the zero state, in the data's units. Measured feedback needs `y`."""
        predictions = self.decode(golden.outputs(self, self.encode(u, y)[0])[0])
        return predictions[:, 0] if self.flat else predictions

    def states(self, u: ArrayLike, y: ArrayLike | None = None) -> Codes:
        """The integer states (steps, neurons) from the zero state."""
        return golden.run(self, self.encode(u, y)[0])[:, : self.neurons]

    def pruned(self, neurons: Iterable[int]) -> Model:
        """A model without these neurons as well, its readout refitted on the training series."""
        alive = self.alive.copy()
        for neuron in neurons:
            alive[checks.whole("a neuron", neuron, 0, self.neurons - 1)] = False
        if not alive.any():
            raise BadInput(f"pruning would leave none of the {self.neurons} neurons")
        return self.refit(self.sibling(alive, self.Wout, self.readout, self.validation_nrmse))

    def sibling(self, alive: Flags, Wout: Wide, readout: Readout, validation_nrmse: float) -> Model:
        """A copy with what a refit changes. Unlike `replace`, it does not check or lay out W again."""
        alive = read_only("alive", alive, np.bool_)
        Wout = read_only("Wout", Wout, np.int64)
        assert (alive.shape, Wout.shape) == (self.alive.shape, self.Wout.shape)
        model = copy.copy(self)
        fields = vars(model)
        fields.update(alive=alive, Wout=Wout, readout=readout, validation_nrmse=validation_nrmse)
        fields.pop("digest", None)
        fields["layout"] = self.layout._replace(**prunable_parts(model, len(self.layout.mask)))
        return model

    def save(self, path: PathLike) -> None:
        """Write the model file, training series included, to exactly `path`; whole or not at all."""
        write_files({Path(path): store.to_bytes(self)})

    def encode(self, u: ArrayLike, y: ArrayLike | None = None) -> tuple[Codes, Flags]:
        """The device's input codes (steps, inputs) for a whole series, and which rows were clipped."""
        if self.feedback != "measured":
            return self.encoder().push(u)
        if y is None:
            raise BadInput("this model feeds the measured target back, so it needs y as well as u")
        return self.encoder().push(u, self.delayed(y))

    def encoder(self) -> Encoder:
        return Encoder(self)

    def decode(self, codes: ArrayLike) -> Floats:
        """Output codes (steps, outputs) in the data's units."""
        return self.output_scaling.decode(codes, self.bits)

    def delayed(self, y: ArrayLike) -> Floats:
        """The newest target known at each row, `horizon` rows back (at least 1); NaN where none is."""
        targets = checks.table("y", y, self.outputs, gaps=True)
        delay = max(self.horizon, 1)
        known = np.full(targets.shape, np.nan)
        known[delay:] = targets[:-delay]
        return known

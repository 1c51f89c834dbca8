"""A trained fixed-point echo state network, with all that is needed to run, prune and refit it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from hwres import checks
from hwres.arrays import Codes, Flags, Floats, Wide, spans
from hwres.errors import BadInput
from hwres.files import PathLike
from hwres.model import golden, limits, store
from hwres.model.encoding import Encoder, levels, target_rows
from hwres.model.frozen import read_only
from hwres.model.labels import label_array
from hwres.model.layout import Layout, layout_of, prunable_parts
from hwres.model.parameters import ModelParameters
from hwres.model.recordings import (
    DeviceRows,
    Recordings,
    are_several,
    joined,
    marked,
    one_each,
    tables,
)

# What every refit computes again, besides Wout.
FITTED_FIGURES = ("validation_nrmse", "accuracy", "threshold")


@dataclass(frozen=True, eq=False, repr=False)
class Model(ModelParameters):
    """An echo state network in the device's own integers.

        x[t] = (1-a)·x[t-1] + a·tanh(Win·u[t] + W·x[t-1] + Wback·y[t-1] + bias)
        y[t] = Wout·[x[t]; u[t]; 1]

    Its arrays are read-only; `dataclasses.replace` makes a changed model.
    """

    # Fits Wout again. `hwres.training` makes every model and supplies it, so this package needs no solver.
    refit: Callable[[Model, Recordings | DeviceRows | None], Model] = field(kw_only=True)

    def __repr__(self) -> str:
        return (
            f"Model(neurons={self.neurons}, inputs={self.inputs}, outputs={self.outputs}, bits={self.bits}, "
            f"feedback={self.feedback!r}, pruned={self.pruned_neurons}, "
            f"validation_nrmse={self.validation_nrmse:.4g}"
            + (f", classes={len(self.classes)}, accuracy={self.accuracy:.4g})" if self.classes else ")")
        )

    @cached_property
    def layout(self) -> Layout:
        """The weights as the golden kernel reads them."""
        return layout_of(self)

    @overload
    def predict(self, u: Floats, y: ArrayLike | None = None) -> Floats: ...
    @overload
    def predict(self, u: Any, y: Any = None) -> Any: ...
    def predict(self, u: Any, y: Any = None) -> Any:
        """What the device outputs from the zero state, in the data's units. Measured feedback needs `y`.

        Several recordings give a list, or a 3-D array gives an array.
        """
        if not are_several(u, self.features):
            predictions = self.decode(golden.outputs(self, self.encode(u, y)[0])[0], u)
            return predictions[:, 0] if self.flat else predictions
        rows, starts = joined(tables("u", [self.by_name(each) for each in u]))
        if self.feedback == "measured" and y is not None:
            targets = [target_rows(self, each) for each in one_each("y", y, len(starts))]
            y = Recordings.of([rows[span] for span in spans(starts, len(rows))], targets).y
        resets = marked(starts, len(rows))
        values = self.decode(
            golden.outputs(self, self.encode_recordings(rows, y, starts), None, resets)[0], rows
        )
        values = values[:, 0] if self.flat else values
        if getattr(u, "ndim", 1) == 3:
            return values.reshape(len(u), -1, *values.shape[1:])
        return [values[span] for span in spans(starts, len(rows))]

    def classify(self, u: Any) -> Any:
        """The labels of one recording or of several, as `labels_of` gives them."""
        if not are_several(u, self.features):
            return self.labels_of(self.predict(u))
        outputs = self.predict(u)
        if self.pooling == "row":
            return [self.labels_of(each) for each in outputs]
        return label_array(self.classes)[self.class_indices(*joined(outputs))]

    def labels_of(self, outputs: ArrayLike) -> Any:
        """From one recording's outputs (steps, classes): its label, or an array with each row's."""
        indices = self.class_indices(outputs)
        return label_array(self.classes)[indices] if self.pooling == "row" else self.classes[indices[0]]

    def class_indices(self, outputs: ArrayLike, starts: ArrayLike = (0,)) -> Wide:
        """The largest of each row of `pooled` outputs, and the first of equals. Codes serve too."""
        return np.asarray(self.pooled(outputs, starts).argmax(axis=1))

    def pooled(self, outputs: ArrayLike, starts: ArrayLike = (0,)) -> Floats:
        """A row of class scores for each label, from the outputs of recordings that begin at `starts`."""
        self.require_task("classify")
        scores = checks.table("the outputs", outputs, self.outputs)
        if self.pooling == "row":
            return scores
        if not len(scores):
            raise BadInput("a recording with no rows has no label")
        firsts = np.asarray(starts, np.int64)
        ends = np.append(firsts[1:], len(scores))
        if self.pooling == "last":
            return np.asarray(scores[ends - 1])
        return np.asarray(np.add.reduceat(scores, firsts) / (ends - firsts)[:, None])

    def anomalous(self, predictions: Any, y: Any) -> Any:
        """Flags for the rows in which an output's residual exceeds its `threshold`. A NaN never does.

        Several recordings give a list.
        """
        if self.threshold is None:
            raise BadInput("this model has no anomaly threshold: train it with false_alarms")
        if are_several(predictions, self.outputs):
            return list(map(self.anomalous, predictions, one_each("y", y, len(predictions))))
        predicted = checks.table("the predictions", predictions, self.outputs, gaps=True)
        targets = target_rows(self, y)
        if len(predicted) != len(targets):
            raise BadInput(f"there are {len(predicted)} predictions and {len(targets)} rows of y")
        return self.exceeds_threshold(predicted - targets)

    def exceeds_threshold(self, residuals: Floats) -> Flags:
        """The rule of `anomalous`, on residuals whose last axis is the outputs."""
        return np.asarray((np.abs(residuals) > np.array(self.threshold)).any(axis=-1))

    def generate(self, history: ArrayLike, steps: int) -> Floats:
        """The `steps` rows that follow `history`, each prediction being the next input."""
        self.require_task("generate")
        steps = checks.whole("steps", steps, 0, limits.MAX_ROWS)
        codes = self.encode(history)[0]
        if not len(codes):
            raise BadInput("the history has no rows")
        rows = self.decode(golden.looped(self, golden.outputs(self, codes)[1], steps))
        return rows[:, 0] if self.flat else rows

    def states(self, u: ArrayLike, y: ArrayLike | None = None) -> Codes:
        """The integer states (steps, neurons) from the zero state."""
        return golden.run(self, self.encode(u, y)[0])[:, : self.neurons]

    def pruned(self, neurons: Iterable[int], rows: Recordings | DeviceRows | None = None) -> Model:
        """A model without these neurons as well, its readout refitted on `rows` or on the training rows."""
        if not isinstance(rows, Recordings | DeviceRows | None):
            raise BadInput("rows must be Recordings.of(u, y), from hwres.model.recordings")
        alive = self.alive.copy()
        for neuron in neurons:
            alive[checks.whole("a neuron", neuron, 0, self.neurons - 1)] = False
        if not alive.any():
            raise BadInput(f"pruning would leave none of the {self.neurons} neurons")
        return self.refit(self.sibling(alive, self.Wout), rows)

    def sibling(self, alive: Flags, Wout: Wide, **fitted: Any) -> Model:
        """A copy with what a refit changes. Unlike `replace`, it does not check or lay out W again."""
        alive = read_only("alive", alive, np.bool_)
        Wout = read_only("Wout", Wout, np.int64)
        assert (alive.shape, Wout.shape) == (self.alive.shape, self.Wout.shape)
        assert fitted.keys() <= {"readout", *FITTED_FIGURES}
        model = copy.copy(self)
        fields = vars(model)
        fields.update(alive=alive, Wout=Wout, **fitted)
        fields.pop("digest", None)
        fields["layout"] = self.layout._replace(**prunable_parts(model, len(self.layout.mask)))
        return model

    def save(self, path: PathLike) -> None:
        """Write the model to exactly `path`, and its training rows to `path`.rows; both whole, or neither."""
        store.save(self, Path(path))

    def encode(self, u: ArrayLike, y: ArrayLike | None = None) -> tuple[Codes, Flags]:
        """The device's input codes (steps, inputs) for a whole series, and which rows were clipped."""
        if self.feedback != "measured":
            return self.encoder().push(u)
        if y is None:
            raise BadInput("this model feeds the measured target back, so it needs y as well as u")
        return self.encoder().push(u, self.delayed(y))

    def encode_recordings(self, u: Floats, y: Floats | None, starts: Wide) -> Codes:
        """The input codes of recordings that are laid end to end. Each is encoded as if it were alone."""
        if self.feedback != "measured" and not len(self.encoder().history):
            return self.encode(u)[0]
        fed = y if self.feedback == "measured" else None
        return np.concatenate(
            [self.encode(u[rows], None if fed is None else fed[rows])[0] for rows in spans(starts, len(u))]
        )

    def encoder(self) -> Encoder:
        return Encoder(self)

    def decode(self, codes: ArrayLike, u: ArrayLike | None = None) -> Floats:
        """Output codes (steps, outputs) in the data's units. A differenced model needs those rows of `u`."""
        values = self.output_scaling.decode(codes, self.bits)
        if not self.differenced:
            return values
        if u is None:
            raise BadInput("this model predicts changes, so decode needs the same rows of u as well")
        start = levels(self, u)
        if start.size != values.size:
            raise BadInput(f"u has {len(start)} rows, and the codes have shape {values.shape}")
        return values + start.reshape(values.shape)

    def delayed(self, y: ArrayLike) -> Floats:
        """The newest target known at each row, `horizon` rows back (at least 1); NaN where none is."""
        targets = target_rows(self, y)
        delay = max(self.horizon, 1)
        known = np.full(targets.shape, np.nan)
        known[delay:] = targets[:-delay]
        return known

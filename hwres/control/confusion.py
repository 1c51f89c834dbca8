"""A classifier's labels along a stream, and how often each class was taken for each other."""

from dataclasses import dataclass

import numpy as np

from hwres.arrays import Flags, Floats, Wide
from hwres.model.model import Model


@dataclass(frozen=True)
class StoredConfusion:
    """A `Confusion` as a checkpoint holds it."""

    counts: list[list[list[int]]] | None = None
    sums: list[float] | None = None
    unfinished: tuple[int, int, int] | None = None


class Confusion:
    """Counts rows past the washout, or whole recordings if the model labels those."""

    def __init__(self, model: Model, stored: StoredConfusion) -> None:
        self._pooling = model.pooling
        # By whether the model was trained on it, by its true class, and by its label.
        self._counts = np.array(stored.counts or np.zeros((2, model.outputs, model.outputs)), np.int64)
        self._sums = np.array(stored.sums or np.zeros(model.outputs))  # of this recording's outputs
        self._unfinished = stored.unfinished  # where this recording is counted so far

    def restart(self) -> None:
        """The next row begins a recording."""
        self._sums[:] = 0
        self._unfinished = None

    def add(self, predictions: Floats, targets: Floats, warming: Flags, trained: Flags) -> Wide:
        """The class given to each of these rows. For a recording, it is the class of its rows so far."""
        if self._pooling == "mean":
            predictions = np.cumsum(np.vstack([self._sums, predictions]), axis=0)[1:]
            self._sums = predictions[-1].copy() if len(predictions) else self._sums
        labels: Wide = predictions.argmax(axis=1)
        places = np.column_stack([trained, targets.argmax(axis=1), labels])
        known = ~np.isnan(targets).any(axis=1)
        if self._pooling == "row":
            np.add.at(self._counts, tuple(places[known & ~warming].T), 1)
        elif len(places):
            true_classes = [*(self._unfinished or ())[1:2], *places[known, 1]]
            if self._unfinished:
                self._counts[self._unfinished] -= 1
            if true_classes:
                self._unfinished = int(trained[-1]), int(true_classes[-1]), int(labels[-1])
                self._counts[self._unfinished] += 1
        return labels

    @property
    def unit(self) -> str:
        return "rows" if self._pooling == "row" else "recordings"

    @property
    def has_unseen(self) -> bool:
        """Whether anything was counted that the model was not trained on."""
        return bool(self._counts[0].any())

    def matrix(self, *, unseen: bool = False) -> Wide:
        """A row for each true class and a column for each label. `unseen` leaves the training data out."""
        return np.array(self._counts[0] if unseen else self._counts.sum(axis=0))

    def accuracy(self, *, unseen: bool = False) -> float:
        """NaN if nothing was counted."""
        matrix = self.matrix(unseen=unseen)
        return float(matrix.trace() / matrix.sum()) if matrix.any() else np.nan

    def sentences(self) -> list[str]:
        unseen, trained = self._counts.sum(axis=(1, 2)).tolist()
        lines = []
        if unseen:
            lines.append(f"Accuracy on {unseen:,} unseen {self.unit}: {self.accuracy(unseen=True):.1%}")
        if trained:
            lines.append(
                f"Accuracy with the {trained:,} training {self.unit} included: {self.accuracy():.1%}"
            )
        return lines

    def stored(self) -> StoredConfusion:
        return StoredConfusion(self._counts.tolist(), self._sums.tolist(), self._unfinished)

"""Turning cases into a matrix of standardised features, with the redundant ones left out."""

from dataclasses import dataclass, replace

import numpy as np

from hwres.arrays import Floats, Wide
from hwres.data.cells import fold
from hwres.errors import BadInput
from hwres.forecast.cases import Cases, Labels

MAX_FEATURES = 256
_COMMON = 20  # the most levels of one label that get a feature each
_PRIOR = 2.0  # rows' worth of the overall mean in a level's mean
_FOLDS = 10
_BLANKED = 5  # one training row in this many has its optional numbers removed
_REDUNDANT = 0.995  # a feature that correlates more than this with another is dropped
_CLIP = 5.0  # features are clipped at this many standard deviations


@dataclass(frozen=True)
class Number:
    """A numeric column. A missing value becomes `fill`, and sets a flag, which is a second feature."""

    name: str
    fill: float
    knee: float  # a heavy tail is bent by asinh(x / knee); 0 leaves it straight

    def columns(self, values: Floats) -> list[Floats]:
        filled = np.where(np.isnan(values), self.fill, values)
        return [np.arcsinh(filled / self.knee) if self.knee else filled, np.isnan(values).astype(float)]


@dataclass(frozen=True)
class Label:
    """A column of names: each level's mean target above the overall mean, and a flag for each common one."""

    name: str
    means: dict[str, float]
    common: tuple[str, ...]

    def columns(self, labels: Labels, rows: Wide) -> list[Floats]:
        codes = labels.codes[rows]
        index = {level: at for at, level in enumerate(labels.levels)}
        means = np.array([self.means.get(level, 0.0) for level in labels.levels])
        return [means[codes], *((codes == index.get(level, -1)).astype(float) for level in self.common)]


@dataclass(frozen=True)
class Features:
    """All that was learnt about the features, from training rows alone."""

    numbers: tuple[Number, ...]
    labels: tuple[Label, ...]
    kept: tuple[int, ...] = ()
    centre: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    @classmethod
    def fit(cls, cases: Cases, rows: Wide, target: Floats) -> tuple["Features", Floats]:
        """The features, and their matrix for `rows`, whose targets are given.

        In that matrix a level's mean leaves out the row's own fold, or it would give the answer away.
        """
        features = cls(
            tuple(_number(name, values[rows]) for name, values in cases.numbers.items()),
            tuple(_label(name, labels, rows, target) for name, labels in cases.labels.items()),
        )
        # Some rows go without the optional numbers, so that the network learns to do without them.
        blank = np.arange(len(cases)) % _BLANKED == 0
        partial = {name: np.where(blank, np.nan, cases.numbers[name]) for name in cases.optional}
        columns = features._columns(replace(cases, numbers={**cases.numbers, **partial}), rows)
        at = 2 * len(features.numbers)
        folds = np.arange(len(rows)) * _FOLDS // len(rows)
        for label in features.labels:
            labels = cases.labels[label.name]
            for own in (folds == fold_number for fold_number in range(_FOLDS)):
                means = _level_means(labels, rows[~own], target[~own] - target.mean())
                columns[at][own] = means[labels.codes[rows[own]]]
            # Few levels need no means, and the folds' small differences would only be noise to learn.
            if len(label.means) <= len(label.common):
                columns[at][:] = 0
            at += 1 + len(label.common)
        kept = _informative(columns, target)
        if not kept:
            raise BadInput(f"{cases.source} has nothing to forecast {cases.target!r} from: no input varies")
        centre, scale = zip(
            *((float(columns[at].mean()), float(columns[at].std())) for at in kept), strict=True
        )
        features = replace(features, kept=kept, centre=centre, scale=scale)
        return features, features._standardised(columns)

    def matrix(self, cases: Cases, rows: Wide) -> Floats:
        """The standardised features of these rows, with shape (rows, features)."""
        return self._standardised(self._columns(cases, rows))

    def _columns(self, cases: Cases, rows: Wide) -> list[Floats]:
        numbers = {fold(name): values for name, values in cases.numbers.items()}
        labels = {fold(name): values for name, values in cases.labels.items()}
        columns = []
        wanted: list[Number | Label] = [*self.numbers, *self.labels]
        for feature in wanted:
            name = fold(feature.name)
            if isinstance(feature, Number) and name in numbers:
                columns += feature.columns(numbers[name][rows])
            elif isinstance(feature, Label) and name in labels:
                columns += feature.columns(labels[name], rows)
            else:
                kind = "numbers" if isinstance(feature, Number) else "names"
                raise BadInput(
                    f"{cases.source} has no {kind} for {feature.name!r}, which the forecaster needs"
                )
        return columns

    def _standardised(self, columns: list[Floats]) -> Floats:
        matrix = (np.column_stack([columns[at] for at in self.kept]) - self.centre) / self.scale
        return np.clip(matrix, -_CLIP, _CLIP)


def _number(name: str, values: Floats) -> Number:
    known = values[np.isfinite(values)]
    if not known.any():
        return Number(name, 0.0, 0.0)
    typical, large = np.quantile(np.abs(known[known != 0]), [0.5, 0.99])
    return Number(name, float(np.median(known)), float(typical) if large > 10 * typical else 0.0)


def _label(name: str, labels: Labels, rows: Wide, target: Floats) -> Label:
    counts = np.bincount(labels.codes[rows], minlength=len(labels.levels))
    if counts.max() == 1:  # no level occurs twice, so none can help with another row
        return Label(name, {}, ())
    means = _level_means(labels, rows, target - target.mean())
    common = [
        at for at in np.argsort(-counts, kind="stable")[:_COMMON] if counts[at] >= max(len(rows) / 200, 3)
    ]
    seen = {labels.levels[at]: float(means[at]) for at in np.flatnonzero(counts).tolist()}
    return Label(name, seen, tuple(labels.levels[at] for at in common))


def _level_means(labels: Labels, rows: Wide, excess: Floats) -> Floats:
    codes = labels.codes[rows]
    levels = len(labels.levels)
    return np.bincount(codes, excess, levels) / (np.bincount(codes, minlength=levels) + _PRIOR)


def _informative(columns: list[Floats], target: Floats) -> tuple[int, ...]:
    """The columns that vary and repeat no other, those that best follow the target first."""
    stride = len(target) // 50_000 + 1
    varying = [at for at, column in enumerate(columns) if np.ptp(column[::stride]) > 0]
    if not varying:
        return ()
    with np.errstate(invalid="ignore", divide="ignore"):  # the target may be constant here
        related = np.abs(np.corrcoef([*(columns[at][::stride] for at in varying), target[::stride]]))
    kept: list[int] = []
    for at in np.argsort(-related[-1, :-1], kind="stable"):
        if len(kept) < MAX_FEATURES and not (related[at, kept] > _REDUNDANT).any():
            kept.append(at)
    return tuple(sorted(varying[at] for at in kept))

"""A fitted forecaster, and its file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hwres.arrays import Floats, Wide
from hwres.errors import BadInput
from hwres.files import PathLike, atomic_write
from hwres.forecast.cases import Cases
from hwres.forecast.features import Features
from hwres.forecast.grouped import Grouped
from hwres.training.dataset import Dataset

FORMAT = 1
MAX_FILE_BYTES = 2**28
_KIND = "hwres forecaster"
_BLOCK = 65536  # rows encoded at once


@dataclass(frozen=True)
class Estimator:
    """Features and networks that forecast one quantity, within the range of the values seen."""

    features: Features
    grouped: Grouped
    centre: float
    scale: float
    low: float
    high: float

    @classmethod
    def fit(cls, cases: Cases, rows: Wide, target: Floats, seed: int, *, mean: bool = False) -> "Estimator":
        """Learn the median of `target`, which is given for `rows`, or with `mean` its mean."""
        features, x = Features.fit(cases, rows, target)
        centre = float(target.mean() if mean else np.median(target))
        scale = float(target.std()) or 1.0
        grouped = Grouped.fit(Dataset(x, (target - centre) / scale), mean, np.random.default_rng(seed))
        return cls(features, grouped, centre, scale, float(target.min()), float(target.max()))

    def predict(self, cases: Cases, rows: Wide) -> Floats:
        blocks = np.array_split(rows, len(rows) // _BLOCK + 1)
        raw = np.concatenate([self.grouped.predict(self.features.matrix(cases, block)) for block in blocks])
        return np.clip(self.centre + self.scale * raw, self.low, self.high)


@dataclass(frozen=True)
class Forecaster:
    """What it was fitted to (`source` is a kind of `Cases`), and how it forecasts.

    With `log`, `estimator` and `median` are in ln(1 + value). `risk` gives a fault's chance of doing harm.
    """

    source: str
    target: str
    inputs: tuple[str, ...]
    missing: tuple[str, ...]
    log: bool
    median: float
    estimator: Estimator
    risk: Estimator | None = None

    @property
    def method(self) -> str:
        """Whether the forecasts come from the "perceptron", or are always the "median"."""
        return "median" if self.estimator.low == self.estimator.high else "perceptron"

    def as_median(self) -> "Forecaster":
        """A forecaster that gives the training rows' median for every row."""
        return replace(self, estimator=replace(self.estimator, low=self.median, high=self.median))

    def predict(self, cases: Cases, rows: Wide | None = None) -> Floats:
        """Forecasts in the target's own unit, for some rows or all."""
        scaled = self.estimator.predict(cases, np.arange(len(cases)) if rows is None else rows)
        return np.expm1(scaled) if self.log else scaled

    def save(self, path: PathLike) -> None:
        """Write it as JSON, whole or not at all."""
        stored = {"kind": _KIND, "format": FORMAT, "forecaster": self}
        with atomic_write(path, "wb") as file:
            file.write(msgspec.json.encode(stored, enc_hook=lambda array: array.tolist()) + b"\n")

    @staticmethod
    def load(path: PathLike) -> "Forecaster":
        """Read what `save` wrote, and raise BadInput for any other file."""
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise BadInput(f"{path} is larger than a forecaster can be, {MAX_FILE_BYTES >> 20} MiB")
        try:
            stored = msgspec.json.decode(Path(path).read_bytes())
        except (msgspec.DecodeError, RecursionError):
            stored = None
        if not isinstance(stored, dict) or stored.get("kind") != _KIND:
            raise BadInput(f"{path} is not an hwres forecaster, or is truncated")
        if stored.get("format") != FORMAT:
            raise BadInput(f"{path} has format {stored.get('format')}, and this hwres reads format {FORMAT}")
        try:
            forecaster = msgspec.convert(stored.get("forecaster"), Forecaster, dec_hook=_array)
        except msgspec.ValidationError as error:
            raise BadInput(f"{path} is damaged: {error}") from None
        if not all(map(_is_consistent, filter(None, (forecaster.estimator, forecaster.risk)))):
            raise BadInput(f"{path} is damaged: its weights do not match its features")
        return forecaster


def _array(kind: type, values: Any) -> Floats:
    return np.array(values, dtype=np.float64)


def _is_consistent(estimator: Estimator) -> bool:
    features = estimator.features
    grouped = estimator.grouped
    width = len(features.kept)
    made = 2 * len(features.numbers) + sum(1 + len(label.common) for label in features.labels)
    return (
        0 < width == len(features.centre) == len(features.scale)
        and all(0 <= column < made for column in features.kept)
        and grouped.centres.shape == (len(grouped.networks), width)
        and all(n.output.ndim == 1 and n.hidden.shape == (width + 1, n.neurons) for n in grouped.networks)
    )

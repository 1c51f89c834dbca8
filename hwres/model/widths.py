"""What each word width costs in accuracy on a series."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from hwres.errors import BadInput
from hwres.model import checks
from hwres.model.formats import WIDTHS, Formats
from hwres.model.metrics import mae, nrmse
from hwres.model.model import Model
from hwres.model.training import checked_series, train


@dataclass(frozen=True)
class WidthScore:
    """A model of one width, and its errors on the rows after the split."""

    bits: int
    nrmse: float
    mae: float
    model: Model


def compare_widths(
    u: ArrayLike, y: ArrayLike, widths: Iterable[int] = WIDTHS, *, split: float = 0.5, **options: Any
) -> list[WidthScore]:
    """Train at each width on the first `split` of the rows, with `train`'s `options`, and test on the rest.

    Each width gets its own search, since narrow words favour stronger signals.
    """
    if "bits" in options:
        raise BadInput("compare_widths takes widths, not bits")
    formats = [Formats(bits) for bits in widths]
    inputs, targets = checked_series(u, y)
    rows = int(len(inputs) * checks.real("split", split, 0, 1, above=True))
    if rows == len(inputs):
        raise BadInput("split must leave some rows to test on")
    scores = []
    for each in formats:
        model = train(inputs[:rows], targets[:rows], bits=each.bits, **options)
        pair = model.predict(inputs, targets)[rows:], targets[rows:]
        scores.append(WidthScore(each.bits, nrmse(*pair), mae(*pair), model))
    return scores

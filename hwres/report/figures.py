"""Drawing for pages: one style, inline SVG, and long series thinned without losing their spikes."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import FuncFormatter, LogFormatterSciNotation, NullFormatter
from numpy.typing import ArrayLike

from hwres.arrays import Floats, Wide
from hwres.records.statistics import Estimate

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY = "#1c2430", "#8a94a3"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, GREY)

# About one for each pixel across a page's figure.
BUCKETS = 1000

_STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#c3cad4",
    "axes.grid": True,
    "axes.labelcolor": "#4b5665",
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "grid.color": "#eceff3",
    "legend.edgecolor": "none",
    "legend.framealpha": 0.85,
    "lines.linewidth": 1.3,
    "svg.fonttype": "none",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": "#6b7584",
    "ytick.color": "#6b7584",
}


@contextmanager
def styled(height: float, salt: str = "") -> Iterator[Figure]:
    """A page-wide figure in hwres's style, whatever the user's matplotlibrc says.

    `salt` keeps apart the SVG ids of figures that share a page.
    """
    with matplotlib.style.context(["default", {**_STYLE, "svg.hashsalt": salt}]):
        yield Figure(figsize=(10, height), layout="constrained")


def to_svg(figure: Figure) -> str:
    """The figure as an `<svg>` element for HTML. Call it inside `styled`."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            # The usual labels of a logarithmic axis are mathtext, which is off.
            if isinstance(axis.get_major_formatter(), LogFormatterSciNotation):
                low, high = sorted(axis.get_view_interval())
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
                axis.set_minor_formatter(
                    FuncFormatter(_round_minor_label) if high < 30 * low else NullFormatter()
                )
    text = io.StringIO()
    with warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(
            text, format="svg", dpi=144, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    svg = text.getvalue()
    return re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg[svg.index("<svg") :], count=2)


def decimate(values: ArrayLike, buckets: int = BUCKETS) -> Wide:
    """Sorted indices of the samples worth drawing: both ends, and each bucket's lowest and highest.

    A bucket with no finite value keeps one that is not, so that a gap stays a gap.
    """
    series = np.asarray(values, dtype=float)
    if len(series) <= 2 * buckets:
        return np.arange(len(series))
    grid = _in_buckets(series, buckets)
    finite = np.isfinite(grid)
    starts = np.arange(len(grid)) * grid.shape[1]
    lowest = starts + np.where(finite, grid, np.inf).argmin(axis=1)
    highest = starts + np.where(finite, grid, -np.inf).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(series) - 1], lowest, highest]))


def line(axes: Axes, values: ArrayLike, x: ArrayLike | None = None, **style: Any) -> None:
    """Plot a series of any length against `x`, or against its steps."""
    kept = decimate(values)
    axes.plot(kept if x is None else np.asarray(x)[kept], np.asarray(values)[kept], **style)
    axes.margins(x=0)


def heat_map(axes: Axes, values: ArrayLike, first_step: int = 0, **style: Any) -> AxesImage:
    """Draw (steps, rows) values with steps across. Of steps that share a pixel, the largest in size shows."""
    matrix = np.asarray(values)
    steps, rows = matrix.shape
    pieces = np.linspace(0, steps, min(steps, BUCKETS), endpoint=False).astype(np.intp)
    lowest, highest = (pick.reduceat(matrix, pieces).astype(float) for pick in (np.fmin, np.fmax))
    axes.grid(False)
    if not style.keys() & {"cmap", "norm", "vmin", "vmax"}:
        style["norm"] = CenteredNorm()
    return axes.imshow(
        np.where(highest >= -lowest, highest, lowest).T,
        extent=(first_step - 0.5, first_step + steps - 0.5, -0.5, rows - 0.5),
        **{"aspect": "auto", "origin": "lower", "interpolation": "nearest", "cmap": "RdBu_r", **style},
    )


def mark(axes: Axes, steps: Iterable[float], **style: Any) -> None:
    """Draw a full-height rule at each step, with one legend entry for them all."""
    if places := sorted(set(steps)):
        look = {"color": RED, "linewidth": 0.9, "alpha": 0.8, **style}
        axes.vlines(places, 0, 1, transform=axes.get_xaxis_transform(), **look)


def with_limits(
    axes: Axes, places: ArrayLike, estimates: Sequence[Estimate], *, sideways: bool = False
) -> None:
    """Draw each value with a bar for its limits. Where nothing was seen, a triangle is the upper limit."""
    at = np.asarray(places)
    value, low, high = np.array([astuple(each) for each in estimates]).T
    seen = value > 0
    bounded = ~seen & (high > 0)
    bars = np.array([value - low, high - value])[:, seen]
    if sideways:
        axes.errorbar(value[seen], at[seen], xerr=bars, fmt="o", markersize=4)
        axes.plot(high[bounded], at[bounded], "<", color=GREY)
    else:
        axes.errorbar(at[seen], value[seen], yerr=bars, fmt="o", markersize=4)
        axes.plot(at[bounded], high[bounded], "v", color=GREY)


def legend(axes: Axes, columns: int = 6) -> None:
    """A legend in a row above the axes' right corner, where it hides no data."""
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, borderaxespad=0, frameon=False)


def _in_buckets(series: Floats, buckets: int) -> Floats:
    width = -(-len(series) // buckets)
    return np.pad(series, (0, -len(series) % width), constant_values=np.nan).reshape(-1, width)


def _round_minor_label(value: float, _position: int | None) -> str:
    return f"{value:g}" if f"{value:e}"[0] in "235" else ""

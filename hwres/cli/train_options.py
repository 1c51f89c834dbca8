"""The options that say how to read data and train on it, for every command that trains."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hwres.cli.paths import MissingOption, noted
from hwres.errors import BadInput

if TYPE_CHECKING:
    from hwres.data.series import Series
    from hwres.model.model import Model

_PASSED_ON = (
    "horizon",
    "washout",
    "smooth",
    "neurons",
    "density",
    "spectral_radius",
    "leak",
    "input_scale",
    "feedback",
    "readout",
    "tune",
    "seed",
)


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar)


@dataclass(frozen=True)
class TrainOptions:
    """Each field is the option of the same name."""

    target: Annotated[
        list[str] | None, _option("Columns to predict, by name or number from 1: a,b or repeated.", "COLUMNS")
    ] = None
    inputs: Annotated[
        list[str] | None, _option("Columns to predict from. [default: the target's own past]", "COLUMNS")
    ] = None
    horizon: Annotated[int, _option("How many rows ahead to predict.")] = 1
    missing: MissingOption = None
    split: Annotated[float, _option("The share of rows that trains. The rest tests; 1 tests none.")] = 0.5
    washout: Annotated[int | None, _option("First rows left out of the fit. [default: up to 100]")] = None
    smooth: Annotated[float, _option("Deviation, in rows, of a causal Gaussian filter on the inputs.")] = 0.0
    neurons: Annotated[int, _option("The reservoir's size.")] = 100
    density: Annotated[float, _option("The share of neurons that each one reads.")] = 0.1
    spectral_radius: Annotated[float | None, _option("Fix W's spectral radius. [default: 0.8, or tuned]")] = (
        None
    )
    leak: Annotated[float | None, _option("Fix the leak rate. [default: searched]")] = None
    input_scale: Annotated[float | None, _option("Fix the input weights' scale. [default: searched]")] = None
    bits: Annotated[
        list[int] | None,
        _option("Word width: 12, 16 or 18. Repeat it to compare widths. [default: 16]", "BITS"),
    ] = None
    feedback: Annotated[str, _option("What is fed back into the reservoir.", "none|measured|free")] = "none"
    readout: Annotated[str, _option("ftlca is sparse and withstands weight faults.", "ridge|ftlca")] = "ridge"
    readout_option: Annotated[
        list[str] | None, _option("A setting of the readout's solver. Repeatable.", "NAME=NUMBER")
    ] = None
    tune: Annotated[bool, typer.Option("--tune", help="Search further and refine the weights.")] = False
    random_w: Annotated[bool, typer.Option("--random-w", help="With --tune, leave W random.")] = False
    seed: Annotated[int, _option("Draws the reservoir.")] = 0

    def __post_init__(self) -> None:
        from hwres import checks
        from hwres.model.formats import Formats

        checks.real("--split", self.split, 0, 1, above=True)
        for bits in self.widths:
            Formats(bits)

    @property
    def widths(self) -> list[int]:
        """The word widths asked for, the one to keep first."""
        return list(dict.fromkeys(self.bits or [16]))

    def read(self, data: str) -> Series:
        """The series in DATA. What was done to it goes to stderr."""
        from hwres.data.series import read_series

        return noted(read_series(data, self.target, self.inputs, self.horizon, self.missing))

    def training_rows(self, series: Series) -> int:
        """How many of the first rows train."""
        from hwres.training.train import training_rows

        return training_rows(len(series), self.split)

    def keywords(self) -> dict[str, Any]:
        """The keywords for `hwres.train`."""
        return {name: getattr(self, name) for name in _PASSED_ON} | {
            "bits": self.widths[0],
            "tune_recurrent": not self.random_w,
            "readout_options": dict(map(_setting, self.readout_option or ())),
        }

    def train(self, series: Series, **changes: Any) -> Model:
        """A model of the training rows. `changes` replace keywords, such as `seed` or `bits`."""
        from hwres.training.train import train

        assert series.y is not None
        rows = self.training_rows(series)
        keywords: dict[str, Any] = self.keywords() | {"columns": series.columns.to_dict()} | changes
        return train(series.u[:rows], series.y[:rows], **keywords)


def _setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip().replace("-", "_"), float(value)
    except ValueError:
        raise BadInput(f"--readout-option takes NAME=NUMBER, not {text!r}") from None

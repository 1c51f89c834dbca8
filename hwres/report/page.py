"""One self-contained HTML page that opens offline, built from top to bottom.

    page = Page("Run of car.csv", "100 neurons on the simulated core")
    page.tiles([Tile("NRMSE", 0.088), Tile("Pruned", 10, "of 100 neurons", "warn")])
    page.heading("Predictions")
    with page.figure("Prediction against target.") as axes:
        figures.line(axes, target, label="target")
    page.table(["Step", "Action"], rows)
    page.write(path)

Every string is shown as it is: nothing a caller passes is read as HTML or as mathtext.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from hwres.files import PathLike, atomic_write
from hwres.report import figures

Tone = Literal["plain", "good", "warn", "bad"]

_NEGATIVE_EXPONENT = re.compile(r"\b\d+(\.\d+)?e-\d+\b")


@dataclass(frozen=True)
class Tile:
    """A headline figure."""

    label: str
    value: object
    note: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class _MacroCall:
    """A call of the macro `kind` in templates/page.html."""

    kind: str
    arguments: tuple[object, ...]


class Page:
    """A report, to which each method adds one block."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title = title
        self.subtitle = subtitle
        self._blocks: list[_MacroCall] = []

    def heading(self, text: str) -> None:
        self._add("heading", text)

    def text(self, text: str) -> None:
        self._add("paragraph", text)

    def notice(self, text: str, tone: Tone = "warn") -> None:
        """A limit or a warning that the reader must not miss."""
        self._add("notice", text, tone)

    def code(self, text: str) -> None:
        self._add("code", text)

    def tiles(self, tiles: Iterable[Tile]) -> None:
        self._add("tiles", list(tiles))

    def facts(self, facts: Mapping[str, object]) -> None:
        """Names and values, such as a run's settings."""
        self._add("facts", dict(facts))

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "", limit: int = 500
    ) -> None:
        """A table of the first `limit` rows, which says how many more there were."""
        every = list(rows)
        shown = every[:limit]
        numeric = [any(isinstance(row[column], Real) for row in shown) for column in range(len(header))]
        self._add("table", header, shown, numeric, caption, len(every) - len(shown))

    @contextmanager
    def figure(
        self, caption: str = "", *, rows: int = 1, columns: int = 1, height: float = 2.8, **subplots: Any
    ) -> Iterator[Any]:
        """Yield what `Figure.subplots` returns, and add the drawing when the block ends.

        `height` is the whole figure's, in inches; the width is the page's, 10.
        """
        with figures.styled(height, salt=str(len(self._blocks))) as figure:
            yield figure.subplots(rows, columns, **subplots)
            self._add("figure", Markup(figures.to_svg(figure)), caption)

    @contextmanager
    def panels(
        self, caption: str, count: int, columns: int, row_height: float, **subplots: Any
    ) -> Iterator[list[Any]]:
        """A figure of `count` axes in reading order. Its last row may be short."""
        rows = math.ceil(count / columns)
        height = rows * row_height
        with self.figure(
            caption, rows=rows, columns=columns, height=height, squeeze=False, **subplots
        ) as grid:
            for spare in grid.flat[count:]:
                spare.set_visible(False)
            yield list(grid.flat[:count])

    def html(self) -> str:
        environment = Environment(
            loader=FileSystemLoader(Path(__file__).with_name("templates")),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"number": number, "unbroken": _unbroken}
        template = environment.get_template("page.html")
        return template.render(title=self.title, subtitle=self.subtitle, blocks=self._blocks)

    def write(self, path: PathLike) -> None:
        with atomic_write(path, "wb") as file:
            file.write(self.html().encode(errors="replace"))

    def _add(self, kind: str, *arguments: object) -> None:
        self._blocks.append(_MacroCall(kind, arguments))


def number(value: object) -> str:
    """A value as pages show it: counts in full, measurements to four figures, a dash for none."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        size = abs(float(value))
        return "\N{EN DASH}" if math.isnan(size) else format(value, ",.0f" if 1e3 <= size < 1e9 else ".4g")
    return "\N{EN DASH}" if value is None else str(value)


def _unbroken(text: str) -> Markup:
    """A browser takes an exponent's sign for a hyphen, and may end a line there."""
    return Markup(_NEGATIVE_EXPONENT.sub(r'<span class="unbroken">\g<0></span>', str(escape(text))))

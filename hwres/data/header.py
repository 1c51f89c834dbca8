"""A table's column names, and finding the column that a user means in any of its header rows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from hwres.checks import suggestion
from hwres.data.cells import fold
from hwres.errors import BadInput

_POSITION = re.compile(r" *-?\d{1,9} *")


@dataclass(frozen=True)
class Header:
    """`rows` are the header rows, the likeliest names first. Each has a cell for every column, or ""."""

    source: str
    rows: tuple[Sequence[str], ...]
    flaw: str = ""  # why the file's names were not used

    @property
    def written(self) -> Sequence[str]:
        """The file's name for each column, or ""."""
        return self.rows[0]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """A distinct name for each column: its number if it has no name, or a shared one."""
        uses = Counter(self.written)
        return tuple(name if name and uses[name] == 1 else str(at) for at, name in enumerate(self.written, 1))

    @property
    def named(self) -> bool:
        """Whether the file names its columns."""
        return any(self.written)

    @property
    def data_columns(self) -> range:
        """All the columns but the unnamed row numbers that pandas writes first."""
        return range(self.named and not self.written[0], len(self.names))

    def find(self, name: str) -> int | None:
        """The index of the column with this name: as written, or else in any case, or else without units."""
        found = self._search(name)
        return found[0] if found else None

    def preferring(self, columns: Iterable[str]) -> "Header":
        """The header in which each of these names is its column's own, whichever row it stands in."""
        chosen = dict(filter(None, map(self._search, self._listed(columns))))
        written = [chosen.get(index, name) for index, name in enumerate(self.written)]
        return replace(self, rows=(written, *self.rows))

    def index(self, column: str) -> int:
        """The index of a column given by name, or by number from 1 (from -1, counting from the right)."""
        if (found := self.find(column)) is not None:
            return found
        width = len(self.names)
        if _POSITION.fullmatch(column):
            if 1 <= abs(position := int(column)) <= width:
                return position - 1 if position > 0 else width + position
            raise BadInput(f"{self.source} has no column {position}: its columns are numbered 1 to {width}")
        if self.named:
            raise BadInput(f"{self.source} has no column {column!r}; {suggestion(column, self.names)}")
        cause = self.flaw or f"{self.source} has no header"
        raise BadInput(f"{cause}; instead of {column!r}, give the column's number, from 1 to {width}")

    def indices(self, columns: Iterable[str]) -> list[int]:
        """The indices of some columns, where a string may list several with commas."""
        return list(dict.fromkeys(map(self.index, self._listed(columns))))

    def _listed(self, columns: Iterable[str]) -> list[str]:
        return [x.strip() for text in columns for x in ([text] if self._search(text) else text.split(","))]

    def _search(self, name: str) -> tuple[int, str] | None:
        # A serial number in a title must not pass for the name of a column that was given by its number.
        rows = self.rows[:1] if _POSITION.fullmatch(name) else self.rows
        for row, key in product(rows, (lambda text: text, fold, _without_unit)):
            found = [index for index, own in enumerate(row) if own and key(own) == key(name)]
            if len(found) > 1:
                raise BadInput(
                    f"{self.source}: columns {found[0] + 1} and {found[1] + 1} are both called {name!r}; "
                    "choose one by its number"
                )
            if found:
                return found[0], row[found[0]]
        return None


def _without_unit(name: str) -> str:
    return re.sub(r" [\[(][^\[(]*[\])]$", "", fold(name))

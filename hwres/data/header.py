"""A table's column names, and finding the column that a user means."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hwres.checks import suggestion
from hwres.data.cells import fold
from hwres.errors import BadInput


@dataclass(frozen=True)
class Header:
    """`written` has the file's name for each column, or "". `flaw` says why its names cannot be trusted."""

    source: str
    written: tuple[str, ...]
    names: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    flaw: str = ""

    @classmethod
    def of(cls, source: str, written: Sequence[str], aliases: Sequence[str] = (), flaw: str = "") -> "Header":
        """A header in which a column with no name, or a shared one, is known by its number."""
        uses = Counter(written)
        names = [name if name and uses[name] == 1 else str(at) for at, name in enumerate(written, 1)]
        return cls(source, tuple(written), tuple(names), tuple(aliases[: len(written)]), flaw)

    @property
    def named(self) -> bool:
        """Whether the file names its columns."""
        return any(self.written)

    def find(self, name: str) -> int | None:
        """The index of the column with this name: as written, or else in any case, or else without units."""
        for names in (self.written, self.aliases):
            for key in (str, fold, _without_unit):
                found = [index for index, own in enumerate(names) if own and key(own) == key(name)]
                if len(found) > 1:
                    raise BadInput(
                        f"{self.source}: columns {found[0] + 1} and {found[1] + 1} are both called {name!r}; "
                        "choose one by its number"
                    )
                if found:
                    return found[0]
        return None

    def index(self, column: str) -> int:
        """The index of a column given by name, or by number from 1 (from -1, counting from the right)."""
        if (found := self.find(column)) is not None:
            return found
        width = len(self.names)
        if re.fullmatch(r"-?\d{1,9}", column.strip()):
            if 1 <= abs(position := int(column)) <= width:
                return position - 1 if position > 0 else width + position
            raise BadInput(f"{self.source} has no column {position}: its columns are numbered 1 to {width}")
        if self.named:
            raise BadInput(f"{self.source} has no column {column!r}; {suggestion(column, self.names)}")
        cause = self.flaw or f"{self.source} has no header"
        raise BadInput(f"{cause}; instead of {column!r}, give the column's number, from 1 to {width}")

    def indices(self, columns: str | Sequence[str]) -> list[int]:
        """The indices of some columns, where a string may list several with commas."""
        found = []
        for text in [columns] if isinstance(columns, str) else columns:
            whole = self.find(text) is not None
            found += [self.index(part.strip()) for part in ([text] if whole else text.split(","))]
        return list(dict.fromkeys(found))


def _without_unit(name: str) -> str:
    return re.sub(r" [\[(][^\[(]*[\])]$", "", fold(name))

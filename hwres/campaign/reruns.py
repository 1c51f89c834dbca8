"""The check that every campaign makes on itself: plain Verilator runs a few of its faults again."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from hwres.errors import CheckFailed

Row = dict[str, Any]


def rows_to_rerun(table: pa.Table, columns: Sequence[str], checked: set[tuple[str, str]]) -> list[Row]:
    """In each kind and stratum that is not yet in `checked`, the first row with each value of `columns`."""
    keys = zip(*(table[name].to_pylist() for name in ("kind", "stratum", *columns)), strict=True)
    firsts: dict[tuple[Any, ...], int] = {}
    for place, key in enumerate(keys):
        if key[:2] not in checked:
            firsts.setdefault(key, place)
    checked.update(key[:2] for key in firsts)
    rows: list[Row] = table.take(pa.array(list(firsts.values()), pa.int64())).to_pylist()
    return rows


def check_agreement(row: Row, again: Row, source: str) -> None:
    """`row` came from `source`, and `again` has some of its columns as Verilator gives them."""
    for name, value in again.items():
        if value != row[name]:
            raise CheckFailed(
                f"the simulators disagree on {row['spec']}: {name} is {row[name]} in {source} "
                f"and {value} in Verilator, so the campaign has stopped"
            )

"""Users' tables and the built-in tasks, as the arrays that models are trained and run on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hwres.data.columns import Columns as Columns
    from hwres.data.live import LiveReader as LiveReader
    from hwres.data.reader import read_table as read_table
    from hwres.data.series import Series as Series
    from hwres.data.series import read_series as read_series
    from hwres.data.series import series_for as series_for
    from hwres.data.table import Table as Table

# Loaded on first use, so that the tasks and the settings do not cost an import of Arrow.
_EXPORTS = {
    "Columns": "columns",
    "LiveReader": "live",
    "Series": "series",
    "Table": "table",
    "read_series": "series",
    "read_table": "reader",
    "series_for": "series",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)

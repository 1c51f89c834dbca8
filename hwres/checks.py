"""Validation of users' numbers, names and arrays, and the wording of the messages that refuse them."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hwres.arrays import Floats
from hwres.errors import BadInput


def whole(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise BadInput(f"{name} must be a whole number from {low} to {high:,}, not {_shown(value)}")
    return int(value)


def real(
    name: str, value: object, low: float, high: float, *, above: bool = False, below: bool = False
) -> float:
    """`value` as a float, if it lies from `low` to `high`. `above` and `below` exclude those ends."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not low <= number <= high or (above and number == low) or (below and number == high):
        span = f"from {low:g} to {high:g}"
        if above or below:
            span = (
                f"{'above' if above else 'at least'} {low:g} and {'below' if below else 'at most'} {high:g}"
            )
        raise BadInput(f"{name} must be a number {span}, not {_shown(value)}")
    return number


def choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise BadInput(f"{name} must be one of {', '.join(choices)}, not {_shown(value)}")
    return value


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: its likely spelling, or else the choices."""
    spelling = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), spelling, n=1):
        return f"did you mean {spelling[close[0]]!r}?"
    choices = [repr(name) for name in spelling.values()]
    return f"choose from {', '.join(choices[:30])}{', ...' if choices[30:] else ''}"


def names_of(data: object) -> tuple[str, ...]:
    """A DataFrame's column names if they tell its columns apart; nothing for an array."""
    names = tuple(getattr(data, "columns", ()))
    return names if all(isinstance(name, str) for name in names) and len(set(names)) == len(names) else ()


def table(name: str, data: ArrayLike, columns: int | None = None, *, gaps: bool = False) -> Floats:
    """An array, list, Series or DataFrame as float64 (steps, columns). With `gaps`, NaN is allowed."""
    values = _floats(name, data)
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2:
        raise BadInput(f"{name} must have shape (steps,) or (steps, features), not {values.shape}")
    if columns is not None and values.shape[1] != columns:
        raise BadInput(f"{name} has {values.shape[1]} columns, and the model takes {columns}")
    good = ~np.isinf(values) if gaps else np.isfinite(values)
    if np.count_nonzero(good) < good.size:
        row, column = np.argwhere(~good)[0]
        raise BadInput(f"{name} holds {values[row, column]} at row {row}, column {column}")
    return np.ascontiguousarray(values)


def _floats(name: str, data: Any) -> Floats:
    if type(data) is np.ndarray and data.dtype == np.float64:
        return data
    try:
        values = np.asarray(data)
        if values.dtype.kind not in "biufO" or data is None:
            raise TypeError(f"it holds {values.dtype if data is not None else None}")
        if values.dtype.kind == "O" and hasattr(data, "to_numpy"):
            values = data.to_numpy(dtype=np.float64, na_value=np.nan)
        if isinstance(data, np.ma.MaskedArray):
            values = np.where(np.ma.getmaskarray(data), np.nan, values)
        return values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise BadInput(f"{name} must hold real numbers only: {_first_line(str(error))}") from None


def _shown(value: object) -> str:
    return _first_line(repr(value.item() if isinstance(value, np.generic) else value))


def _first_line(text: str) -> str:
    return text.partition("\n")[0][:100]

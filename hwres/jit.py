"""Numba's decorators with this package's options, typed so that kernels keep their signatures."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the machine code on disk."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """Compile into each calling kernel, so that the caller's loops can be vectorised."""
    return cast(Function, njit(forceinline=True, error_model="numpy")(function))


def helper(function: Function) -> Function:
    """Like `inline`, for a function that allocates nothing: its arrays then need no reference counts."""
    options: dict[str, Any] = {"forceinline": True, "error_model": "numpy", "_nrt": False}
    return cast(Function, njit(**options)(function))

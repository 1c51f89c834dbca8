"""Keeps linear algebra on one thread."""

from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[Any]:
    """Sums then come in one order whatever the number of cores, so that a seed gives one model.

    It is also quicker: NumPy's and SciPy's thread pools would otherwise spin against each other.
    """
    limit: AbstractContextManager[Any] = _pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _pools() -> Any:
    import_module("scipy.linalg")  # Only libraries that are loaded can be found.
    return ThreadpoolController()

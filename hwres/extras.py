"""Importing optional packages, with an error that says how to get a missing one."""

import shlex
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from hwres.errors import ToolchainNotFound


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, which hwres's optional dependency group `extra` provides."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ToolchainNotFound(
            f"{error.name or module} is not installed; it comes with hwres's '{extra}' extra: "
            f"{install_command(extra)}"
        ) from error


def installed(module: str) -> bool:
    """Whether a top-level module could be imported, without the cost of importing it."""
    return find_spec(module) is not None


def install_command(extra: str) -> str:
    """The command that adds `extra` to the running Python. It names a checkout: hwres is not on PyPI."""
    pip = f"{shlex.quote(sys.executable)} -m pip install"
    checkout = Path(__file__).parent.parent
    if (checkout / "pyproject.toml").is_file():
        return f"{pip} -e {shlex.quote(f'{checkout}[{extra}]')}"
    return f"{pip} '.[{extra}]' (in a checkout of hwres)"

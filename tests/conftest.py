"""Fixtures that tests of every package share."""

import io
import json
import os
import resource
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from hypothesis import settings

from hwres.extras import installed

# The same examples on every run, and no time limit for a first example that waits for a compiler.
settings.register_profile("hwres", derandomize=True, deadline=None, database=None)
settings.load_profile("hwres")


@dataclass(frozen=True)
class Finished:
    """What a command left behind."""

    code: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


@pytest.fixture
def cli(capfd, monkeypatch) -> Callable[..., Finished]:
    """Run `hwres` in this process: `cli("train", path, "--json", stdin="...")`."""
    from hwres.cli import main

    def run(*arguments: object, stdin: str | None = None) -> Finished:
        capfd.readouterr()
        with monkeypatch.context() as patch:
            if stdin is not None:
                patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), encoding="utf-8"))
            code = main([str(argument) for argument in arguments])
        return Finished(code, *capfd.readouterr())

    return run


@pytest.fixture
def disk_full_at() -> Callable[[int], AbstractContextManager[None]]:
    """Within `with disk_full_at(size):`, the system refuses to let any file grow past `size` bytes."""

    @contextmanager
    def limited(size: int) -> Iterator[None]:
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of public data sets that $HWRES_DATA names. They are not in the repository."""
    folder = os.environ.get("HWRES_DATA")
    if not folder:
        pytest.skip("HWRES_DATA does not name a folder of data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def need_tool() -> Callable[..., str]:
    """`need_tool("name", "other name")` gives the path of the first of them that is on PATH."""

    def need(*names: str) -> str:
        return next(filter(None, map(shutil.which, names)), None) or _missing(names[0])

    return need


@pytest.fixture(scope="session")
def need_module() -> Callable[[str], None]:
    """`need_module("name")` is `need_tool` for an optional Python package."""
    return lambda name: None if installed(name) else _missing(name)


def _missing(name: str) -> Any:
    """Skip the test, but fail it in CI, where a skip would go unnoticed."""
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    stop(f"{name} is not installed")

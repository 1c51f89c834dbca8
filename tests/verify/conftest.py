"""Copies of the RTL to change."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from hwres.toolchain.rtl import Rtl


@pytest.fixture
def changed_rtl(tmp_path) -> Callable[..., Path]:
    """`changed_rtl((files, old, new), ...)`. A change that no longer applies fails the test."""

    def change(*changes: tuple[str, str, str]) -> Path:
        folder = Path(shutil.copytree(Rtl.find().folder, tmp_path / "my rtl"))
        for pattern, old, new in changes:
            found = 0
            for source in folder.rglob(pattern):
                text, count = re.subn(rf"(?<!\w){re.escape(old)}(?!\w)", new, source.read_text())
                source.write_text(text)
                found += count
            assert found, f"{pattern} no longer has {old!r}: bring this test up to date"
        return folder

    return change

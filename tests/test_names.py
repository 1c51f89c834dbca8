"""A search for a name in hwres/ and sim/ finds one definition."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for package in ("hwres", "sim")
    for path in sorted((ROOT / package).rglob("*.py"))
}


def test_no_class_name_is_used_twice():
    homes = defaultdict(list)
    for path, text in SOURCES.items():
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(path)
    assert homes["Model"] == ["hwres/model/model.py"]
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


@pytest.mark.parametrize(
    ("pattern", "home"),
    [(r"get_close_matches|did you mean", "hwres/checks.py"), (r"^\w+ = NDArray\[", "hwres/arrays.py")],
    ids=["suggestions", "array types"],
)
def test_shared_plumbing_is_written_once(pattern, home):
    assert [path for path, text in SOURCES.items() if re.search(pattern, text, re.MULTILINE)] == [home]

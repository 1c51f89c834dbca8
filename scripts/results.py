"""Writes measured figures into the pages under docs/results/.

A page explains its methods in prose, and has a marked block for each measurement:

    <!-- measured: NAME -->
    <!-- end -->
"""

import os
import platform
import re
from pathlib import Path

from hwres.files import atomic_write

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "results"


def publish(page: str, name: str, command: str, markdown: str, *, timed: bool = False) -> None:
    """Print a measurement, and put it in its block. One that is `timed` also names this machine."""
    print(markdown, flush=True)
    path, opening = FOLDER / f"{page}.md", f"<!-- measured: {name} -->\n"
    source = f"Measured by `{command}`" + (f" on {_machine()}." if timed else ".")
    block = f"{opening}{markdown.strip()}\n\n{source}\n<!-- end -->"
    pattern = f"{re.escape(opening)}.*?<!-- end -->"
    text, found = re.subn(pattern, lambda _: block, path.read_text(encoding="utf-8"), flags=re.DOTALL)
    if found != 1:
        raise LookupError(f"{path} needs one block marked {opening.strip()}")
    with atomic_write(path) as file:
        file.write(text)


def published_rows(page: str, name: str) -> list[list[str]]:
    """The cells of the table in a block, without its header, for a script that measures a row at a time."""
    text = (FOLDER / f"{page}.md").read_text(encoding="utf-8")
    block = text.partition(f"<!-- measured: {name} -->")[2].partition("<!-- end -->")[0]
    lines = [line for line in block.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{os.cpu_count()} cores of {named[1] if named else platform.processor()}"

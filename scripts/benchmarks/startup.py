"""Start-up of the command line.

An example of a benchmark: its first line is the heading, and `compare` yields the rows.
"""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from scripts.timing import Comparison, side_by_side


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def compare() -> Iterator[Comparison]:
    for words, at_most in (("--help", 20), ("train --help", None)):
        ours, bare = side_by_side(
            partial(python, "-m", "hwres", *words.split()), partial(python, "-c", "pass")
        )
        yield Comparison(f"`hwres {words}`", ours, "`python -c pass`", bare, at_most=at_most)

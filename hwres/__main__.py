"""`python -m hwres` is the `hwres` command."""

import sys

from hwres.cli import program

if __name__ == "__main__":
    sys.exit(program())

"""`python -m hwres` is the `hwres` command."""

import sys

from hwres.cli import main

if __name__ == "__main__":
    sys.exit(main())

"""Time hwres beside its rivals on one thread and print Markdown. Exits 1 if a target is missed."""

import platform
import sys

from scripts.common import Skipped, chosen_modules, markdown_table
from scripts.timing import HEADER


def main() -> int:
    modules = list(chosen_modules("scripts.benchmarks", "scripts/bench", __doc__))
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, one thread.\n")
    met = True
    for module in modules:
        print(f"## {module.__doc__.splitlines()[0].rstrip('.')}\n", flush=True)
        try:
            comparisons = list(module.compare())
        except Skipped as reason:
            print(f"Skipped: {reason}.\n")
            continue
        print(markdown_table(HEADER, [comparison.cells() for comparison in comparisons]), end="\n\n")
        met &= all(comparison.met for comparison in comparisons)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

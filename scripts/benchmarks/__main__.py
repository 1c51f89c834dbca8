"""Time hwres on one thread, and write the figures to docs/results/. Exits 1 if a target is missed."""

import sys

from scripts.common import Skipped, chosen_modules, markdown_table
from scripts.results import publish


def main() -> int:
    met = True
    for module in chosen_modules("scripts.benchmarks", "scripts/bench", __doc__):
        name = module.__name__.rpartition(".")[2]
        print(f"## {module.__doc__.splitlines()[0].rstrip('.')}\n", flush=True)
        for block, measure in (getattr(module, "TABLES", None) or {name: module.compare}).items():
            try:
                rows = list(measure())
            except Skipped as reason:
                print(f"Skipped: {reason}.\n")
                continue
            table = markdown_table(rows[0].HEADER, [row.cells() for row in rows])
            publish(getattr(module, "PAGE", "performance"), block, f"scripts/bench {name}", table, timed=True)
            print()
            met &= all(row.met for row in rows)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

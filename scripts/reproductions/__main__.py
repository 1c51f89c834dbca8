"""Measure hwres beside the papers' figures, and write the tables into docs/results/."""

from scripts.common import Skipped, chosen_modules


def main() -> None:
    for module in chosen_modules("scripts.reproductions", "scripts/reproduce", __doc__):
        try:
            module.main()
        except Skipped as reason:
            print(f"Skipped: {reason}.")
        print(flush=True)


if __name__ == "__main__":
    main()

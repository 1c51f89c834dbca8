"""Regenerate the papers' tables beside hwres's own figures, as Markdown."""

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

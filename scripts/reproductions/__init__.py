"""The papers' tables beside hwres's. Each module's `main()` prints Markdown for `scripts/reproduce`."""

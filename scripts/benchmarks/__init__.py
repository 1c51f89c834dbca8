"""Side-by-side benchmarks. Each module's `compare()` yields `Comparison`s for `scripts/bench` to print."""

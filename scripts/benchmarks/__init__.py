"""The benchmarks that `scripts/bench` runs.

A module's `compare()` yields the rows of its table on docs/results/performance.md. One with a page of its
own names it as `PAGE`, and gives a function for each of its tables in `TABLES`.
"""

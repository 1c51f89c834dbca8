"""Mutation testing of the RTL against the benches of `hwres verify`. `scripts/check-mutants` runs it."""

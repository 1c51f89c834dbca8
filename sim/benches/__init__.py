"""The cocotb tests that `hwres verify` runs."""

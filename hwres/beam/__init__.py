"""Beam tests: simulated ones, the recorder for real ones, and cross-sections from its logs."""

"""Fitting Wout: the solvers, and the choice of their penalties on held-out rows."""

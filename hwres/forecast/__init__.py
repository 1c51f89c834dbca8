"""Forecasting faults from tables, alarm logs, event logs and campaigns with a grouped perceptron."""

"""Fault-injection campaigns: which faults to try, the engines that try them, and their statistics."""

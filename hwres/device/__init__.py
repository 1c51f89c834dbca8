"""Devices that run a reservoir, and the one protocol that they all speak."""

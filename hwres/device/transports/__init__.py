"""The ways to reach a device, real or simulated."""

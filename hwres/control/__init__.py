"""Detection, diagnosis and recovery: the host side of the closed loop."""

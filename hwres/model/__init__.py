"""The fixed-point echo state network: its arithmetic, golden model, training and file."""

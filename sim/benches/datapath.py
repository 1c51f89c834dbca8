"""The datapath and its sequencer."""

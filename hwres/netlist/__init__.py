"""LogicGate-level netlists and a bit-parallel fault simulator for them. Nothing here knows of reservoirs."""

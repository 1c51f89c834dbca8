"""The one protocol that every device speaks: its table, frames, check bits and driver."""

"""Boards: their records, building their bitstreams, and flashing them."""

"""Campaigns on the configuration bits of a board's bitstream."""

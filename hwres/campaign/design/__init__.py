"""Campaigns on any design: the user's Verilog, with stimulus recorded from their own bench."""

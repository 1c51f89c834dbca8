"""A trained model as source code that runs with no host: C, or the Verilog core with its memory images."""

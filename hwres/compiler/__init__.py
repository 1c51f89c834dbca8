"""From a model to a memory image: hardware sizes, placement and the program."""

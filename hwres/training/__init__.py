"""How a model is made: drawing a reservoir, searching, refining and importing."""

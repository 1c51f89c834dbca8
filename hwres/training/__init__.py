"""How a model is made: by training, by refitting after pruning, by import, or from its file."""

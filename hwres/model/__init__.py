"""What a trained model is and does: its number formats, arithmetic, scaling, metrics and file."""

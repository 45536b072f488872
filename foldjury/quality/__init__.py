"""What a model's own coordinates, and the other models, say about each of its residues."""

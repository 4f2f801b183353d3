"""The online density: trees, chains, learning, inference and the model file."""

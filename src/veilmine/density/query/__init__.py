"""Probabilities, samples and scores from a density."""

"""Typical windows under differential privacy, learned from noisy sums alone."""

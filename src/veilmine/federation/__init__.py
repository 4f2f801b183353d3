"""Mining across sites that keep their data, and share only masked sums."""

TIMEOUT, MIN_TIMEOUT, MAX_TIMEOUT = 20.0, 0.1, 3600.0
"""Seconds after which a silent site is given up."""

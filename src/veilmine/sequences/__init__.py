"""Sequences: what follows what in a log of (person, time, event)."""

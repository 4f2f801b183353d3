"""Intervals for mined patterns, and which rules are significant."""

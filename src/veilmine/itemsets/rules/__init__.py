"""Generating and pruning association rules."""

"""Frequent patterns in data that is too sensitive to pass around."""

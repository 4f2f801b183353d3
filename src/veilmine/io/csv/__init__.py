"""Delimited text, read as written under a given layout."""

"""Readers of text files, JSON Lines, workbooks, Parquet and frames: one module a format."""

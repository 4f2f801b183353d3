"""Readers of frames, Parquet, Excel workbooks and JSON Lines."""

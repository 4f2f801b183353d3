"""The DPD-TS motif search and its results."""

"""What motifs and shapes share: reading series, placing windows, and saying where those lie."""

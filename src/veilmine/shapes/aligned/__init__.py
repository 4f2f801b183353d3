"""Aligned motifs: the shapes of sliding windows, each found once and not once a shift."""

"""Shapes: typical windows, unusual windows and aligned motifs, by real distance."""

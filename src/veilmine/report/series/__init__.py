"""The pages of motifs and shapes."""

"""The charts of motifs and shapes, each laid out once, and drawn in a page or a picture."""

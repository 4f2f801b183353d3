"""Growing chains of trees from counts, and updating them from a stream (MiDEO)."""

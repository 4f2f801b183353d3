"""Growing chains of trees from counts (MiDEO)."""

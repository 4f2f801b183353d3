"""Reading tables and baskets as cells, and writing results."""

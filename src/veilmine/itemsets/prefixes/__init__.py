"""Who holds which pattern, by projection on its prefixes: for sequences, and for baskets."""

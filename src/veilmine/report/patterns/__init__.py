"""The page of itemsets and rules."""

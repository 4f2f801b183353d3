"""Counting a saved list of itemsets or rules afresh."""

"""Frequent itemsets and association rules, from a density or from rows."""

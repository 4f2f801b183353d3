"""Itemsets, rules and evaluations as users receive them, and their exports."""

"""The private learner of baskets: itemsets counted level by level, from noisy sums alone."""

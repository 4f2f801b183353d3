"""The itemset miners: ISON, POEt, Apriori, Moment, and closed and correlated search."""

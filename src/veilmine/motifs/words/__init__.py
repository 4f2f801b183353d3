"""SAX words, their counts, and the centres of their kernel density."""

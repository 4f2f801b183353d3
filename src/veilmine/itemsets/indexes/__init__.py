"""The rows that hold each item, as bitsets for dense data and as lists for sparse."""

"""Inference from the rows: separator, title, header, decimal marks and the layout of baskets.

This stage is built on `io.source`, and nothing else in `io` may import it.
"""

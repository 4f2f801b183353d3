"""Readers, the domain of columns and items, binning and generators."""

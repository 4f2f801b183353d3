"""Recurring shapes in time series: SAX words, their density and its centres."""

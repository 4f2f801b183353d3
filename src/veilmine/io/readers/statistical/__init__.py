"""Stata, SPSS and SAS files: their rows, code books and dates."""

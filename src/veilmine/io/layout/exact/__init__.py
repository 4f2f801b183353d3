"""The reader's exact runs: votes without noise, and errors and warnings about single rows.

A private run may import nothing from here.
"""

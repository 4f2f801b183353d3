"""Synthetic data for experiments: IBM Quest transactions and dealt poker hands."""

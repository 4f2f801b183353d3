"""Typical windows from sums alone: noisy ones, or the exact ones of several sites."""

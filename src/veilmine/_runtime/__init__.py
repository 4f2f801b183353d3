"""Plumbing for every layer: atomic files, compiled kernels, progress and threads."""

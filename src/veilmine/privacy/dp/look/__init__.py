"""The look: what a private run finds out about columns and items before it measures patterns."""

"""The public functions, which check their keywords and choose where the work runs."""

"""Learning from a stream: updating, merging and forgetting (MiDEO)."""

"""t-closeness: making a release, auditing it, and comparing it with its model."""

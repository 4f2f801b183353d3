"""Mining across sites that keep their data, and share only masked sums."""

TIMEOUT = 20.0
"""Seconds after which a silent site is given up."""
PATIENCE = 900.0
"""Seconds that one step may take at a site that answers and is still working."""
RELAY_CONNECTIONS = 1000
"""The most connections that a relay holds. A run of 128 sites takes 633."""
RELAY_IDLE = 3600.0
"""Seconds after which a relay ends a call that carries nothing."""

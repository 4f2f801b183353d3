"""The secure-sum protocol, as state machines with no I/O."""

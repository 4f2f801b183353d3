"""The federated jobs: what the initiator asks, and what each site answers."""

"""The federated jobs, a module each with both its ends. `registry` finds them."""

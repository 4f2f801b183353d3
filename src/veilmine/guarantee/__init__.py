"""What protects a release or a result: budgets, their options, and the runs that spent them."""

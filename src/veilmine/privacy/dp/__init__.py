"""Differential privacy: budgets, the ledger, mechanisms and the private learners."""

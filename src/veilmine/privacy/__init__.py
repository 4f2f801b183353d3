"""Releases and their guarantees: t-closeness, differential privacy, the ledger and audits."""

"""How each federated run starts, and the exact learners that only sites need."""

from importlib import import_module

from veilmine.kinds import all_kinds


def load() -> None:
    """Import every learner, so that a site knows the views and queries that they may send."""
    import_module("veilmine.privacy.dp.release")
    for name in ("confirm", "trees"):
        import_module(f"{__name__}.{name}")
    for kind in all_kinds():
        if kind.pooled:
            kind.load("pooled")

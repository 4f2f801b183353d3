"""`compare`: which supports differ between two models, such as a model and its release."""

import os
from typing import Any

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats
from veilmine.checks import whole_number
from veilmine.density.density import Density
from veilmine.density.learn.local_counts import LocalCounts
from veilmine.density.learn.plan import MAX_FEATURES
from veilmine.density.model import Model, as_model
from veilmine.errors import InputError
from veilmine.privacy.closeness.particles import particles_of


def compare(
    model: Model | str | os.PathLike[str], release: Model | str | os.PathLike[str], *, top: int = 10
) -> dict[str, Any]:
    """How far the supports of items and of pairs of items are in `release` from those in `model`.

    The result comes from both, so it is as sensitive as the less protected one. It lists the `top`
    largest moves.
    """
    top = whole_number("top", top, 0, 10**9)
    old, new = as_model(model), as_model(release)
    before, after = old.density, new.density
    counts = {item: before.totals[at][code] for item, (at, code) in before.domain.items.items()}
    shared = [item for item in counts if item in after.domain.items]
    if not shared:
        raise InputError("The two models have no item in common.")
    items = sorted(shared, key=lambda item: -counts[item])[:MAX_FEATURES]
    with progress.task("Comparing supports"):
        was, now = _pair_supports(before, items), _pair_supports(after, items)
    firsts, seconds = np.nonzero(np.triu((was > 0) | (now > 0)))
    moves = np.abs(now - was)[firsts, seconds]
    named = new.privacy.closeness.sensitive if new.privacy and new.privacy.closeness else ()
    secret = np.array([before.domain.names[before.domain.items[i][0]] in named for i in items])
    plain = ~(secret[firsts] | secret[seconds])
    return {
        "pooled_values": int(sum(counts[item] > 0 for item in counts.keys() - set(shared))),
        "largest_move": float(moves.max()),
        "mean_move": float(moves.mean()),
        "largest_move_elsewhere": float(moves[plain].max(initial=0)),
        "moved": [
            {
                "items": sorted({items[firsts[at]], items[seconds[at]]}),
                "before": float(was[firsts[at], seconds[at]]),
                "after": float(now[firsts[at], seconds[at]]),
            }
            for at in np.argsort(-moves, stable=True)[:top]
        ],
    }


def _pair_supports(density: Density, items: list[str]) -> Floats:
    domain, rows = density.domain, particles_of(density).rows
    features = np.array([domain.starts[domain.items[i][0]] + domain.items[i][1] for i in items])
    places = np.argsort(np.argsort(features))
    counts = LocalCounts(rows).pairs(np.sort(features))[np.ix_(places, places)]
    supports: Floats = counts / rows.weights.sum()
    return supports

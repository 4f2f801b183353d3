"""Generalisation of rare values: pooling categories and bins that too few rows hold.

No label in a release may point to someone.
"""

import numpy as np

from veilmine.data.domain import EMPTY, OTHER, Column, Domain
from veilmine.data.rows import DenseRows
from veilmine.density.density import Density
from veilmine.io.arrow import Codes, Floats


def pool_rare_values(density: Density, rows: DenseRows, least: float) -> tuple[Domain, DenseRows]:
    """The density's domain with nothing rarer than `least` rows, and its `rows` in that domain."""
    pairs = zip(density.domain.columns, density.totals, strict=True)
    columns, lookups = zip(
        *(_pool_column(*each, least * (1 - 1e-9)) for each in pairs), strict=True
    )
    domain = Domain(columns)
    codes = np.array([lookup[own] for lookup, own in zip(lookups, rows.codes, strict=True)])
    return domain, DenseRows(codes, domain.sizes, rows.weights)


def _pool_column(old: Column, totals: Floats, least: float) -> tuple[Column, Codes]:
    """Rare categories become `OTHER`, and a rare bin joins its neighbour."""
    kept = [label for label in old.categories if totals[old.codes[label]] >= least]
    kept = [label for label in kept if label != OTHER]
    closed = len(kept) < len(old.categories)
    bins, bin_codes = old.bins, []
    if old.bins is not None:
        edges = _keep_edges(old.bins.edges, totals[1 : 1 + len(old.bins)], least)
        knots = old.bins.spread.knots
        if old.closed:  # Declared by a schema, so its ends tell nothing of the rows.
            high = knots[-1] - 1 if old.bins.spread.whole else knots[-1]
            bins = old.bins.even(edges, knots[0], high, whole=old.bins.spread.whole)
        else:
            bins = old.bins.blurred(edges, least)
        bin_codes = (bins.locate(old.bins.bounds[:-1]) + 1).tolist()
    new = Column(old.name, (*kept, OTHER) if closed else tuple(kept), bins, closed)
    category_codes = [new.codes.get(label, new.size - 1) for label in old.categories]
    return new, np.array([EMPTY, *bin_codes, *category_codes], np.uint16)


def _keep_edges(edges: tuple[float, ...], counts: Floats, least: float) -> list[float]:
    kept, since = [], 0.0
    for at, (edge, count) in enumerate(zip(edges, counts, strict=False)):
        since += count
        if min(since, counts[at + 1 :].sum()) >= least:
            kept.append(edge)
            since = 0.0
    return kept

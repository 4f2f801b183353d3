"""The weighted synthetic baskets of a private release, which hold the supports that it measured.

Chains only come near so many supports. Counting in baskets gives them as measured, and can never
give a superset more than its subset.
"""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from veilmine._runtime.arrays import Floats, Ints, starts_of
from veilmine.data.domain import Domain
from veilmine.data.rows import SparseRows

TOTAL_WEIGHT = 1 << 22


class StoredBaskets(Struct):
    """The JSON part of fitted baskets: how many there are, and how many items in all."""

    count: Annotated[int, Meta(ge=1, le=TOTAL_WEIGHT)]
    entries: Annotated[int, Meta(ge=0, le=1 << 27)]

    @property
    def size(self) -> int:
        return 6 * self.count + 2 * self.entries


def store_baskets(rows: SparseRows) -> tuple[StoredBaskets, bytes]:
    """The baskets as the model file holds them: their sizes, and weights, lengths and items."""
    parts = rows.weights.astype("<u4"), np.diff(rows.starts).astype("<u2"), rows.items.astype("<u2")
    return StoredBaskets(len(rows), len(rows.items)), b"".join(part.tobytes() for part in parts)


def restore_baskets(stored: StoredBaskets, content: bytes, domain: Domain) -> SparseRows:
    """The inverse of `store_baskets`. Raises `ValueError` unless they are sound for the domain."""
    weights = np.frombuffer(content, "<u4", stored.count).astype(np.int64)
    lengths, items = np.split(np.frombuffer(content[4 * stored.count :], "<u2"), [stored.count])
    starts = starts_of(lengths.astype(np.int64))
    rows = SparseRows(starts, items.astype(np.int32), len(domain), weights)
    if not (
        domain.baskets
        and len(content) == stored.size
        and starts[-1] == len(items)
        and weights.sum() == TOTAL_WEIGHT
        and np.all(items < len(domain))
        and np.all(np.diff(rows.owners * len(domain) + rows.items) > 0)
    ):
        raise ValueError("bad baskets")
    return rows


def rising(rows: SparseRows) -> SparseRows:
    """The same baskets with their items in rising order, each once, as the file has them."""
    keys = np.sort(rows.owners * rows.width + rows.items)
    owners, items = np.divmod(keys[np.diff(keys, prepend=-1) > 0], rows.width)
    return SparseRows.of_pairs(owners, items, rows.width, rows.weights)


def agreement(rows: SparseRows, likelihoods: Mapping[int, Floats]) -> Floats:
    """For each basket, the product of the likelihoods of its codes."""
    product = np.ones(len(rows))
    for column, (absent, present) in likelihoods.items():
        own = np.full(len(rows), absent)
        own[rows.holders[column]] = present
        product *= own
    return product


def picked(rows: SparseRows, picks: Ints) -> SparseRows:
    """These baskets, in this order, each of weight 1."""
    lengths = np.diff(rows.starts)[picks]
    starts = starts_of(lengths)
    entries = np.arange(starts[-1]) + np.repeat(rows.starts[picks] - starts[:-1], lengths)
    return SparseRows(starts, rows.items[entries], rows.width, np.ones(len(picks), np.int64))

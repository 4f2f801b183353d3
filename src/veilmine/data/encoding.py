"""`encode`: rows as the codes of a known domain, each cell by itself."""

import re
from collections.abc import Sequence

import numpy as np

from veilmine.data.domain import EMPTY, Domain
from veilmine.data.rows import DenseRows, Rows, SparseRows
from veilmine.data.tally import BasketTally, Tally
from veilmine.data.values import UNSEEN, codes_of
from veilmine.io.labels import places_in_any_case

_WHOLE = re.compile(r"-?\d+\.0")


def encode(tally: Tally, domain: Domain, *, unseen: int = EMPTY) -> Rows:
    """The tally's rows in a domain. A value that is not in it becomes `unseen`; an item, absent."""
    if isinstance(tally, BasketTally):
        return encode_baskets(tally, domain.names)
    codes = np.empty((len(domain), len(tally.weights)), np.uint16)
    for coded, column in zip(codes, domain.columns, strict=True):
        at = tally.names.index(column.name)
        found = codes_of(tally.values[at], column)
        lookup = np.append(np.where(found == UNSEEN, unseen, found), EMPTY).astype(np.uint16)
        lookup.take(tally.places[at], out=coded, mode="wrap")
    return DenseRows(codes, domain.sizes, tally.weights)


def encode_baskets(tally: BasketTally, names: Sequence[str]) -> SparseRows:
    """The baskets with each item as its place in `names`; other items are dropped.

    The number 1.0 is read as the item `1`, which stands for a listed `1.0` unless it is listed too.
    """
    numbers = places_in_any_case(tally.values, names)
    if wholes := {name[:-2]: at for at, name in enumerate(names) if _WHOLE.fullmatch(name)}:
        others = np.array([wholes.get(item, -1) for item in tally.values.to_pylist()], np.int64)
        numbers = np.where(numbers < 0, others, numbers)
    rows = tally.rows.renumbered(numbers, max(len(names), 1))
    if np.bincount(numbers + 1)[1:].max(initial=0) <= 1:
        return rows
    # A basket may hold both spellings, and must still count once.
    owners, items = np.divmod(np.unique(rows.owners * rows.width + rows.items), rows.width)
    return SparseRows.of_pairs(owners, items, rows.width, rows.weights)

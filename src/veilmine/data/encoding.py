"""`encode`: rows as the codes of a known domain, each cell by itself."""

import numpy as np

from veilmine.data.domain import EMPTY, Domain
from veilmine.data.rows import DenseRows, Rows
from veilmine.data.tally import BasketTally, Tally
from veilmine.data.values import UNSEEN, codes_of


def encode(tally: Tally, domain: Domain, *, unseen: int = EMPTY) -> Rows:
    """The tally's rows in a domain. A value that is not in it becomes `unseen`; an item, absent."""
    if isinstance(tally, BasketTally):
        places = {name: at for at, name in enumerate(domain.names)}
        numbers = [places.get(item, -1) for item in tally.values.to_pylist()]
        return tally.rows.renumbered(np.array(numbers, np.int64), len(domain))
    codes = np.empty((len(domain), len(tally.weights)), np.uint16)
    for coded, column in zip(codes, domain.columns, strict=True):
        at = tally.names.index(column.name)
        found = codes_of(tally.values[at], column)
        lookup = np.append(np.where(found == UNSEEN, unseen, found), EMPTY).astype(np.uint16)
        lookup.take(tally.places[at], out=coded, mode="wrap")
    return DenseRows(codes, domain.sizes, tally.weights)

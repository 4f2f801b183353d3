"""POEt: candidate itemsets drawn at random from the density, of which the frequent are kept."""

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.itemsets.indexes.bitsets import Bitsets
from veilmine.itemsets.miners.search import Search
from veilmine.itemsets.sets import PAD, Counted, distinct, stack, tidy

# After each item of a candidate, the chance that it gets no more.
_STOP = 0.3
_CELLS_AT_ONCE = 1 << 22


def poet(search: Search, bitsets: Bitsets, items: Ints, draws: int, seed: int) -> Counted:
    """Each draw takes a row by its probability, then a geometric number of its items at random."""
    rng = np.random.default_rng(seed)
    live = np.unpackbits(bitsets.bits[-1].astype("<i8").view(np.uint8), bitorder="little")
    through = np.cumsum(live * np.repeat(1 << bitsets.digits, 64))
    bits, step, parts = bitsets.bits[items].T.copy(), max(_CELLS_AT_ONCE // len(items), 1), []
    for done in range(0, draws, step):
        tickets = np.sort(rng.integers(through[-1], size=min(step, draws - done)))
        places = np.searchsorted(through, tickets, side="right")
        rows, held = np.nonzero((bits[places >> 6] >> (places & 63)[:, None]) & 1)
        held = held[np.argsort(rows + rng.random(len(rows)) / 2)]
        # Overlapping ranges may hold together, but an itemset has one item of a column.
        cells = rows * (search.extents.max() + 1) + search.extents[held, 0]
        first = np.sort(np.unique(cells, return_index=True)[1])
        rows, held = rows[first], held[first]
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        lengths = np.minimum(rng.geometric(_STOP, len(places)), search.max_len)
        taken = ranks < lengths[rows]
        drawn = np.full((len(places), lengths.max()), PAD, np.int32)
        drawn[rows[taken], ranks[taken]] = held[taken]
        parts.append(tidy(drawn))
    sets = stack(parts)
    sets = sets[distinct(sets)]
    sets = sets[sets[:, 0] != PAD]
    kept, counts = search.test(sets)
    return sets[kept], counts

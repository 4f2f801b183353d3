"""The weight of the rows that hold each pair of values."""

from itertools import pairwise

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel, popcount
from veilmine._runtime.threads import check_stop, parallel_map
from veilmine.data.domain import PRESENT
from veilmine.data.rows import DenseRows, Rows, SparseRows

_BLOCK_ROWS = 1 << 13


def pair_counts(rows: Rows, features: Ints) -> Ints:
    """The weight of the rows that hold both of two features, for every pair.

    Features are positions in the rows' `totals`, ascending; the diagonal has each one's own weight.
    """
    starts = starts_of(rows.sizes)
    columns = np.searchsorted(starts, features, "right") - 1
    codes = features - starts[columns]
    if isinstance(rows, SparseRows):
        return _of_baskets(rows, columns, codes)
    return _of_table(rows, columns, codes)


def _of_table(rows: DenseRows, columns: Ints, codes: Ints) -> Ints:
    """Bitsets count rows alike, so a row is counted once for each binary digit of its weight."""
    blocks = [
        (digit, members[start : start + _BLOCK_ROWS])
        for digit in range(int(rows.weights.max(initial=0)).bit_length())
        for members in [np.flatnonzero(rows.weights >> digit & 1)]
        for start in range(0, len(members), _BLOCK_ROWS)
    ]

    def count(block: tuple[int, Ints]) -> Ints:
        digit, members = block
        held = np.zeros((len(codes), -(-len(members) // 64) * 64), bool)
        for first, last in pairwise([*np.unique(columns, return_index=True)[1], len(columns)]):
            own = rows.codes[columns[first]].take(members)
            held[first:last, : len(members)] = own == codes[first:last, None].astype(own.dtype)
        counts = np.empty((len(codes), len(codes)), np.int64)
        _count_shared_bits(np.packbits(held, axis=1).view(np.int64), digit, counts)
        return counts

    lower = np.zeros((len(codes), len(codes)), np.int64)
    with progress.task("Finding related columns", len(blocks)) as advance:
        for counts in parallel_map(count, blocks):
            lower += counts
            advance(1)
    return np.tril(lower) + np.tril(lower, -1).T


def _of_baskets(rows: SparseRows, items: Ints, codes: Ints) -> Ints:
    """Pairs of items present are counted, and those with an absent one follow by subtraction."""
    once = np.zeros((rows.width, rows.width), np.int64)
    for start in range(0, len(rows), _BLOCK_ROWS // 32):
        stop = start + _BLOCK_ROWS // 32
        check_stop()
        _count_item_pairs(rows.starts[start : stop + 1], rows.items, rows.weights[start:stop], once)
    both: Ints = (once + once.T - np.diag(once.diagonal()))[np.ix_(items, items)]
    own, absent = both.diagonal().copy(), codes != PRESENT
    both[absent] = own - both[absent]
    own[absent] = rows.weights.sum() - own[absent]
    both[:, absent] = own[:, None] - both[:, absent]
    return both


@kernel
def _count_shared_bits(bits: Ints, shift: int, counts: Ints) -> None:
    for later in range(len(bits)):
        for earlier in range(later + 1):
            shared = 0
            for word in range(bits.shape[1]):
                shared += popcount(bits[later, word] & bits[earlier, word])
            counts[later, earlier] = shared << shift


@kernel
def _count_item_pairs(starts: Ints, items: Indexes, weights: Ints, counts: Ints) -> None:
    """Each pair once, on either side of the diagonal."""
    for row in range(len(weights)):
        for later in range(starts[row], starts[row + 1]):
            line = counts[items[later]]
            for earlier in range(starts[row], later + 1):
                line[np.uint64(items[earlier])] += weights[row]

"""Running particles down a chain side by side, as bits, where hardly two would stay together.

A node of a tree parts 64 particles with one AND. The particles that reach a leaf are shared out
among the values in proportion to their probability, and which of them takes which is random. That
is unbiased, and a value's support beside the columns that it depends on is exact up to rounding.
"""

from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Codes, Floats, Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel, popcount
from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows, Rows, SparseRows
from veilmine.density.density import FlatChain

_MOST_PARTICLES = 1 << 15
_MOST_CELLS = 1 << 24
_MOST_BITS = 1 << 29


@dataclass(frozen=True, eq=False)
class BitChain:
    """A chain whose nodes test bitsets of particles.

    `nodes[i]` is (bitset, the child of the particles in it, the child of the others); a leaf is
    (-1, where its distribution starts, 0). `bitsets` has one for each code of the domain, or -1 if
    none is needed. That of a code 0 holds the particles with any other code.
    """

    domain: Domain
    layout: FlatChain
    nodes: Indexes
    bitsets: Indexes

    @classmethod
    def of(cls, domain: Domain, layout: FlatChain) -> "BitChain":
        column, value, child = layout.nodes.T
        inner = column >= 0
        tested = domain.starts[column] + value
        bitsets = np.full(domain.starts[-1], -1, np.int32)
        if domain.baskets:
            bitsets[:] = np.arange(len(bitsets)) // 2
        else:
            used = np.flatnonzero(np.bincount(tested[inner]))
            bitsets[used] = np.arange(len(used))
        turned = inner & (value == 0)
        nodes = [np.where(inner, bitsets[tested * inner], -1), child + turned, child + ~turned]
        return cls(domain, layout, np.column_stack(nodes).astype(np.int32), bitsets)

    @property
    def capacity(self) -> int:
        """The particles to run at once: more are stratified better, and fewer stay in the cache."""
        most = _MOST_BITS // (int(self.bitsets.max()) + 2)
        return max(min(_MOST_PARTICLES, _MOST_CELLS // len(self.domain), most), 64)

    def run(
        self,
        steps: list[int],
        cumulative: Floats,
        leaf_likelihood: Floats,
        particles: int,
        rng: np.random.Generator,
    ) -> tuple[Rows, Floats]:
        """Rows of weight 1, and the likelihood of each, which may be 0."""
        domain, words = self.domain, -(-particles // 64)
        bits = np.zeros((int(self.bitsets.max()) + 2, words), np.int64)
        codes = np.zeros((0 if domain.baskets else len(domain), particles), np.uint16)
        likelihood, weights = np.ones(particles), np.ones(particles, np.int64)
        _descend_together(
            self.layout.targets[steps],
            self.layout.roots[steps],
            self.nodes,
            domain.starts,
            self.bitsets,
            cumulative,
            leaf_likelihood,
            rng,
            np.empty(particles + words + 1, np.int64),
            np.empty(particles + words + 1, np.int32),
            np.empty((particles + 1, 2), np.int64),
            np.empty(particles + 1, np.int32),
            np.empty(max(domain.sizes), np.int64),
            bits,
            codes,
            likelihood,
        )
        if not domain.baskets:
            return DenseRows(codes, domain.sizes, weights), likelihood
        bits, lengths = bits[:-1], np.zeros(particles, np.int64)
        items = np.empty(int(np.bitwise_count(bits.view(np.uint64)).sum()), np.int32)
        _list_items(bits, lengths, items)  # The first pass only counts.
        starts = starts_of(lengths)
        _list_items(bits, starts[:-1].copy(), items)
        return SparseRows(starts, items, len(domain), weights), likelihood


@kernel
def _descend_together(
    targets: Ints,
    roots: Ints,
    nodes: Indexes,
    code_starts: Ints,
    bitsets: Indexes,
    cumulative: Floats,
    leaf_likelihood: Floats,
    rng: np.random.Generator,
    words: Ints,
    places: Indexes,
    pending: Ints,
    members: Indexes,
    shares: Ints,
    bits: Ints,
    codes: Codes,
    likelihoods: Floats,
) -> None:
    """Tree after tree, and depth first in each.

    A node's particles are the non-zero `words` of their bitset, with the `places` of those. The
    nodes that wait in `pending`, as (node, start), lie below the present one in both arrays.
    """
    particles = len(likelihoods)
    for step in range(len(targets)):
        target = targets[step]
        first, size = code_starts[target], code_starts[target + 1] - code_starts[target]
        node, start, stop, waiting = roots[step], 0, bits.shape[1], 0
        for at in range(stop):
            words[at], places[at] = -1, at
        if particles & 63:
            words[stop - 1] = (1 << (particles & 63)) - 1
        while True:
            if nodes[node, 0] >= 0:
                tested = np.uint64(nodes[node, 0])
                outside, inside = np.uint64(start), np.uint64(stop)
                for old in range(np.uint64(start), np.uint64(stop)):
                    word, place = words[old], places[old]
                    held = word & bits[tested, np.uint64(place)]
                    words[outside], places[outside] = word ^ held, place
                    words[inside], places[inside] = held, place
                    outside += np.uint64(word != held)
                    inside += np.uint64(held != 0)
                middle, added = int(np.int64(outside)), int(np.int64(inside)) - stop
                for at in range(min(stop - middle, added)):  # The last words close the gap.
                    last = np.uint64(stop + added - 1 - at)
                    words[middle + at], places[middle + at] = words[last], places[last]
                if added and middle > start:
                    pending[waiting, 0], pending[waiting, 1] = nodes[node, 2], start
                    waiting += 1
                    start = middle
                node, stop = nodes[node, 1 if added else 2], middle + added
                continue

            leaf, count = nodes[node, 1], 0
            for old in range(np.uint64(start), np.uint64(stop)):
                count += popcount(words[old])
            offset, given, likeliest = rng.random(), 0, 0
            for code in range(size):
                through = min(int(count * cumulative[leaf + code] + offset), count)
                shares[code], given = through - given, through
                if shares[code] > shares[likeliest]:
                    likeliest = code
            # Where few particles get a code other than 0, they are found by trying bits at random.
            weight, span = leaf_likelihood[leaf], 64 * (stop - start)
            few = weight == 1 and likeliest == 0 and 4.0 * (count - shares[0]) * span < count**2
            if not few:
                listed = np.uint64(0)
                for old in range(np.uint64(start), np.uint64(stop)):
                    word = words[old]
                    while word:
                        members[listed] = 64 * places[old] + popcount(~word & (word - 1))
                        listed += np.uint64(1)
                        word &= word - 1
                for at in range(count if weight != 1 else 0):
                    likelihoods[members[at]] *= weight
            filled = bitsets[first]
            for turn in range(size):  # The likeliest code comes last, and takes all that are left.
                code = size - 1 if turn == likeliest else turn
                code = likeliest if turn == size - 1 else code
                if code == 0 and turn == size - 1:
                    break
                own = bitsets[first + code]
                for _ in range(shares[code]):
                    count -= 1
                    if few:
                        pick = int(rng.random() * span)
                        while not words[start + (pick >> 6)] >> (pick & 63) & 1:
                            pick = int(rng.random() * span)
                        words[start + (pick >> 6)] ^= 1 << (pick & 63)
                        member = 64 * places[start + (pick >> 6)] + (pick & 63)
                    else:
                        pick = count if code == likeliest else int(rng.random() * (count + 1))
                        member = members[np.uint64(pick)]
                        members[np.uint64(pick)] = members[np.uint64(count)]
                    if code:
                        bits[own, np.uint64(member >> 6)] |= 1 << (member & 63)
                        if filled >= 0:
                            bits[filled, np.uint64(member >> 6)] |= 1 << (member & 63)
                        if len(codes):
                            codes[target, np.uint64(member)] = code
            if waiting == 0:
                break
            waiting -= 1
            node, start, stop = pending[waiting, 0], pending[waiting, 1], start


@kernel
def _list_items(bits: Ints, ends: Ints, items: Indexes) -> None:
    """Write each particle's items from its place in `ends` on, which moves past them."""
    for place in range(bits.shape[1]):
        for item in range(len(bits)):
            word = bits[item, place]
            while word:
                particle = 64 * place + popcount(~word & (word - 1))
                items[ends[particle]] = item
                ends[particle] += 1
                word &= word - 1

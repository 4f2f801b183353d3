"""Treating a column's rare codes as one while measuring, and telling them apart again after."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilmine._runtime.arrays import Flags, Floats, Ints
from veilmine.data.domain import EMPTY

MAX_KEPT = 63
MAX_PAIR_CELLS = 200_000
SIGMAS = 2.5


@dataclass(frozen=True, eq=False)
class PooledCodes:
    """A column's noisy `counts`, and the codes that are `kept` apart. The pool comes last."""

    counts: Floats
    sigma: float
    kept: Ints

    @classmethod
    def of_outcome(
        cls, counts: Floats, sigma: float, asked: Sequence[int], filled: Ints | None
    ) -> "PooledCodes":
        """The codes of a target. However rare an outcome is, it is what the budget is for."""
        (clear,) = pool_codes([(counts, sigma)], {} if filled is None else {0: filled})
        listed = (1 + np.argsort(-counts[1:-1]))[:8]
        return cls(counts, sigma, np.unique([*clear.kept, *listed, *asked]))

    @cached_property
    def lookup(self) -> Ints:
        """The pooled code of each code."""
        lookup = np.full(len(self.counts), len(self.kept))
        lookup[self.kept] = np.arange(len(self.kept))
        return lookup

    @property
    def size(self) -> int:
        return int(self.lookup.max()) + 1

    @cached_property
    def _stray(self) -> Flags:
        """The empty cell and `(other)`, which most columns never hold."""
        return np.isin(np.arange(len(self.counts)), [EMPTY, len(self.counts) - 1])

    @property
    def void(self) -> Flags:
        """For each pooled code, whether it is a pool of nothing but stray codes."""
        strays_only = np.bincount(self.lookup, ~self._stray) == 0
        void: Flags = strays_only & (np.arange(self.size) == len(self.kept))
        return void

    @cached_property
    def shares(self) -> Floats:
        """Each code's share of its pooled code. A stray one must rise further above the noise."""
        likely = np.maximum(self.counts, 0.2 * self.sigma)
        likely[self._stray] = np.maximum(self.counts - 2 * self.sigma, self.sigma / 1e3)[
            self._stray
        ]
        shares: Floats = likely / np.bincount(self.lookup, likely)[self.lookup]
        return shares

    def restore_codes(self, pooled: Ints, rng: np.random.Generator) -> Ints:
        """A code for each pooled one; those of the pool are drawn by their `shares`."""
        codes = np.append(self.kept, 0)[pooled]
        members = np.flatnonzero(self.lookup == len(self.kept))
        if len(members):
            inside = pooled == len(self.kept)
            codes[inside] = rng.choice(members, int(inside.sum()), p=self.shares[members])
        return codes


def pool_codes(
    columns: Sequence[tuple[Floats, float]], filled: Mapping[int, Ints]
) -> list[PooledCodes]:
    """Keep the codes whose counts rise above their noise, and in a wide table only the commonest.

    The `filled` codes of a column were seen to hold rows before.
    """
    above = [counts > SIGMAS * sigma for counts, sigma in columns]
    for column, codes in filled.items():
        above[column][codes] = True
    clear = np.array([max(np.count_nonzero(own), 1) for own in above])
    most = MAX_KEPT
    while most > 1 and np.sum(np.minimum(clear, most) + 1) ** 2 > 2 * MAX_PAIR_CELLS:
        most -= 1
    return [
        PooledCodes(counts, sigma, np.sort(np.lexsort((-counts, ~flags))[: min(count, most)]))
        for (counts, sigma), flags, count in zip(columns, above, clear, strict=True)
    ]

"""Domain compression: a column's rare codes are measured as one, and told apart afterwards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilmine.io.arrow import Codes, Floats, Ints
from veilmine.privacy.dp.loglinear import Marginal

MAX_KEPT = 62
SIGMAS = 2.5


@dataclass(frozen=True, eq=False)
class PooledCodes:
    """One column's codes with the rare ones pooled, as judged by its noisy `counts`."""

    counts: Floats
    sigma: float

    @cached_property
    def lookup(self) -> Ints:
        """The pooled code of each code. The pool, if there is one, comes last."""
        clear = int(np.count_nonzero(self.counts > SIGMAS * self.sigma))
        kept = np.argsort(-self.counts, stable=True)[: min(max(clear, 1), MAX_KEPT)]
        lookup = np.full(len(self.counts), len(kept))
        lookup[kept] = np.arange(len(kept))
        return lookup

    def marginal(self, column: int) -> Marginal:
        sigma = self.sigma * np.sqrt(np.bincount(self.lookup))
        return Marginal((column,), np.bincount(self.lookup, self.counts).astype(float), sigma)

    def restored(self, pooled: Codes, rng: np.random.Generator) -> Codes:
        """A code for each pooled one; those of the pool are drawn by their noisy counts."""
        codes: Codes = np.argsort(self.lookup, stable=True).astype(np.uint16)[pooled]
        members = np.flatnonzero(self.lookup == self.lookup.max())
        shares = np.maximum(self.counts[members], 0.05 * self.sigma)
        inside = pooled == self.lookup.max()
        codes[inside] = rng.choice(members, int(inside.sum()), p=shares / shares.sum())
        return codes

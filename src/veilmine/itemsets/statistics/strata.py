"""`Strata`: a source's rows, divided by the values of one column or several."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilmine._runtime.arrays import Indexes
from veilmine.data.items import Span
from veilmine.data.rows import DenseRows
from veilmine.errors import InputError
from veilmine.itemsets.mining_source import MiningSource

MAX_STRATA = 10_000


@dataclass(frozen=True, eq=False)
class Strata:
    """Row `r` lies in stratum `labels[r]`, which holds the rows that meet all of its `spans`.

    Baskets that lack a joined column have the label `len(spans)`, and lie in none.
    """

    labels: Indexes
    spans: Sequence[tuple[Span, ...]]

    @classmethod
    def whole(cls, source: MiningSource) -> "Strata":
        return cls(np.zeros(len(source.rows), np.int32), [()])

    @classmethod
    def of(cls, source: MiningSource, names: Sequence[str]) -> "Strata":
        """The strata of `--adjust`."""
        strata = cls.whole(source)
        for name in names:
            strata = strata.divided(source, source.values_of(name, "`--adjust`"))
            if len(strata.spans) > MAX_STRATA:
                raise InputError(
                    f"`--adjust` divides the rows into over {MAX_STRATA:,} strata. Name fewer "
                    "columns, or give them fewer values with `--bins` or `--cuts`."
                )
        return strata

    def divided(self, source: MiningSource, values: Sequence[Span]) -> "Strata":
        """Each stratum divided by the `values` of one more column; empty ones are dropped."""
        if isinstance(source.rows, DenseRows):
            own = source.rows.codes[values[0][0]].astype(np.int32)
        else:
            own = np.full(len(source.rows), len(values), np.int32)
            for number, span in enumerate(values):
                own[source.holds(span)] = number
        width = len(values) + 1
        cells = self.labels * width + own
        used = np.bincount(cells, minlength=(len(self.spans) + 1) * width).reshape(-1, width) > 0
        earlier, added = np.nonzero(used[:-1, :-1])
        numbers = np.full(used.shape, len(added), np.int32)
        numbers[earlier, added] = np.arange(len(added))
        pairs = zip(earlier.tolist(), added.tolist(), strict=True)
        return Strata(numbers.ravel()[cells], [(*self.spans[s], values[v]) for s, v in pairs])

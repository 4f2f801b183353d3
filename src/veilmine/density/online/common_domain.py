"""One domain for several densities and a buffer of new rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats
from veilmine.data.domain import MAX_COLUMNS, OTHER, Column, Domain
from veilmine.data.infer import FREQUENT_ROWS, Profile, identifies, pooled_column
from veilmine.data.loading import hint_at_crowded_bins, profiles_of
from veilmine.data.schema.domain import cuts_of
from veilmine.data.tally import BasketTally, TableTally, Tally, reweighted
from veilmine.data.values import natural_order
from veilmine.data.weights import WeightedRows
from veilmine.density.density import Density
from veilmine.density.settings import DEFAULT_MOST_ITEMS, Settings
from veilmine.errors import InputError
from veilmine.io.cells import text_array
from veilmine.io.readers.objects import texts_of

DEFAULT_SUPPORT = 0.002
"""Baskets: items down to this support get a column, up to `DEFAULT_MOST_ITEMS` of them."""
LEAST_ITEMS = 200
MAX_KNOWN_ITEMS = 1_000_000
FORGOTTEN = 1e-3
"""In rows: what weighs less than this is dropped."""


def pooled_counts(earlier: Profile, values: pa.Array, occurrences: Floats) -> Counter[str]:
    """The rows that hold each label of a column, the earlier and the new ones together."""
    pooled = Counter(earlier.counts)
    pooled.update(dict(zip(texts_of(values).to_pylist(), occurrences.tolist(), strict=True)))
    return pooled


@dataclass(frozen=True, eq=False)
class Pool:
    """The earlier densities and the new rows from which one density is learned."""

    densities: Sequence[tuple[Density, float]]
    """Each with the factor by which its rows still count."""
    tally: Tally | None = None
    unit: float = 1
    """The tally's weight for one row. Above 1, its rows are weighted by their age or a column."""
    declared: Mapping[str, Column] = field(default_factory=dict)
    weighted: WeightedRows | None = None

    def in_effective_rows(self) -> "Pool":
        """The pool in which weighted parts share Kish's number of the whole, by their totals."""
        own = self.tally.row_weights if self.tally else None
        past = [(each, each.weighted.part(f)) for each, f in self.densities if each.weighted]
        parts = [part for _, part in past] + ([own.whole] if own else [])
        if not parts:
            return self
        whole = sum(parts[1:], parts[0])
        scale = whole.effective / whole.total
        densities = [(each, part.total * scale / each.rows) for each, part in past]
        if self.tally is None or own is None:
            return replace(self, densities=densities, weighted=whole)
        counts = own.fixed_point()
        unit = int(counts.sum()) / (own.whole.total * scale)
        return Pool(densities, reweighted(self.tally, counts), unit, self.declared, whole)

    @property
    def new_rows(self) -> float:
        return 0.0 if self.tally is None else int(self.tally.weights.sum()) / self.unit

    @property
    def rows(self) -> float:
        return self.new_rows + sum(density.rows * factor for density, factor in self.densities)

    def domain(self, settings: Settings) -> tuple[Domain, dict[str, float]]:
        """The domain, and for baskets the weight of each item that it leaves out."""
        if isinstance(self.tally, BasketTally) or any(d.domain.baskets for d, _ in self.densities):
            return self._items(settings)
        columns = self._columns(settings).columns
        return Domain(tuple(map(self._without_rare_values, columns))), {}

    def _without_rare_values(self, column: Column) -> Column:
        """A pooled column without the new values that are frequent only by their weights."""
        tally = self.tally
        if not (column.pooled and isinstance(tally, TableTally) and self.weighted):
            return column
        at = tally.names.index(column.name)
        rows = pooled_counts(Profile(), tally.values[at], tally.unweighted().totals(at))
        earlier = (own for density, _ in self.densities for own in density.domain.columns)
        known = {OTHER}.union(*(own.categories for own in earlier if own.name == column.name))
        kept = (each for each in column.categories if each in known or rows[each] >= FREQUENT_ROWS)
        return replace(column, categories=tuple(kept))

    def occurrences(self, column: int) -> Floats:
        """How many new rows hold each of a column's values, whatever their age."""
        tally = self.tally
        assert isinstance(tally, TableTally)
        if self.unit > 1:
            tally = tally.unweighted()
        return tally.totals(column)

    def item_counts(self) -> Counter[str]:
        """The weight of the baskets that hold each item."""
        counts: Counter[str] = Counter()
        for density, factor in self.densities:
            counts.update({name: count * factor for name, count in density.item_counts.items()})
        if isinstance(self.tally, BasketTally):
            counts.update({name: count / self.unit for name, count in self.tally.totals().items()})
        return counts

    def _vouched_for(self, tally: TableTally, at: int, earlier: Profile) -> bool:
        """Whether a column looks like ids in the new rows, but not with the earlier ones."""
        name, values, occurrences = tally.names[at], tally.values[at], self.occurrences(at)
        if not identifies(name, values, occurrences):
            return False
        if earlier.spread is not None:
            return bool(earlier.spread.below[-1] >= occurrences.sum())
        pooled = pooled_counts(earlier, values, occurrences)
        return not identifies(name, text_array(list(pooled)), np.array(list(pooled.values())))

    def _columns(self, settings: Settings) -> Domain:
        parts = [
            {
                column.name: Profile.of_column(column, totals, factor)
                for column, totals in zip(density.domain.columns, density.totals, strict=True)
            }
            for density, factor in self.densities
        ]
        settled = dict(self.declared)
        if isinstance(self.tally, TableTally):
            for density, _ in self.densities:
                settled |= {each.name: each for each in density.domain.columns if each.closed}
            tally, factor = self.tally, 1 / self.unit
            if not self.densities:
                hint_at_crowded_bins(tally, self.declared, self.unit)
            vouched = {
                name: Profile.of_values(
                    tally.values[at], tally.totals(at), factor, categorical=False
                )
                for at, name in enumerate(tally.names)
                if name not in settled
                and name not in settings.categorical
                and any(self._vouched_for(tally, at, part[name]) for part in parts if name in part)
            }
            for at, name in enumerate(tally.names):
                known = [own for part in parts if name in part and (own := part[name].known)]
                scale = next((column.scale for column in known if column.scale), None)
                pooled = any(column.pooled for column in known)
                values = tally.values[at]
                # Earlier releases binned typed durations as counts of their unit.
                counted = pa.types.is_duration(values.type) and not scale
                if counted := counted and any(column.bins for column in known):
                    values = values.view(pa.int64())
                if name not in settled and (scale or pooled or counted):
                    vouched[name] = Profile.of_values(
                        values, tally.totals(at), factor, categorical=pooled, scale=scale
                    )
            fresh = profiles_of(
                tally,
                factor,
                categorical=settings.categorical,
                settled={*settled, *vouched},
                cuts=settings.cuts,
                aged=self.unit > 1,
            )
            parts.append(fresh | vouched)
        names = [name for name in parts[0] if all(name in part for part in parts)]
        return Domain(
            tuple(
                settled.get(name)
                or pooled_column(
                    name,
                    [part[name] for part in parts],
                    bins=settings.bins,
                    categorical=name in settings.categorical,
                    cuts=cuts_of(name, settings.cuts),
                    least=FORGOTTEN if settings.half_life else 0,
                )
                for name in names
            )
        )

    def _items(self, settings: Settings) -> tuple[Domain, dict[str, float]]:
        counts = self.item_counts()
        ranked = sorted((-count, name) for name, count in counts.items() if count >= FORGOTTEN)
        if not ranked:
            raise InputError("Every basket is empty, so there is nothing to learn.")
        if len(ranked) > MAX_KNOWN_ITEMS:
            raise InputError(
                f"The baskets hold {len(ranked):,} distinct items; the limit is "
                f"{MAX_KNOWN_ITEMS:,}. Group the items first."
            )
        least = (settings.min_support or DEFAULT_SUPPORT) * self.rows * (1 - 1e-6)
        needed = sum(-count >= least for count, _ in ranked)
        if settings.min_support is None:
            needed = min(needed, DEFAULT_MOST_ITEMS)
        elif needed > MAX_COLUMNS:
            raise InputError(
                f"{needed:,} items reach a support of {settings.min_support:g}, and a model holds "
                f"{MAX_COLUMNS:,} at most. Use a `--min-support` above "
                f"{-ranked[MAX_COLUMNS][0] / self.rows:.3g}, or `--method apriori` on the data."
            )
        kept = max(needed, LEAST_ITEMS)
        domain = Domain.of_items(list(natural_order([name for _, name in ranked[:kept]])))
        return domain, {name: -count for count, name in ranked[kept:]}

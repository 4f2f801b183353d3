"""Headroom: which further rows are sure to leave a buffer within the limits of a model.

Finding the domain of a buffer proves that it can be learned, but takes time in proportion to the
buffer. Rows within the headroom need no new proof. A bound that is too cautious costs only time.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats
from veilmine.data.domain import MAX_CATEGORIES, MAX_COLUMNS, Column, Domain
from veilmine.data.infer import Profile, identifies, is_quantity
from veilmine.data.tally import BasketTally, TableTally, Tally
from veilmine.data.values import numbers_in, zero_padded
from veilmine.density.online.common_domain import FORGOTTEN, MAX_KNOWN_ITEMS, Pool, pooled_counts
from veilmine.density.settings import Settings
from veilmine.io.cells import chosen
from veilmine.io.readers.objects import texts_of
from veilmine.io.times.scales import Scale

ITEMS = ""
"""The key under which the items of baskets are bounded, as a column's labels are."""
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")


@dataclass(frozen=True, eq=False)
class LabelBound:
    """The labels that a column has shown, and the most that it may have."""

    labels: frozenset[str]
    most: float
    binned: bool = False
    """Numbers are then no labels."""
    scale: Scale | None = None

    def after(self, values: pa.Array) -> "LabelBound | None":
        """The bound with these distinct values too, or None if they pass it."""
        values = _without_numbers(values, self.scale) if self.binned else values
        if len(values) > self.most:
            return None
        if not (new := set(texts_of(values).to_pylist()) - self.labels):
            return self
        fits = len(self.labels) + len(new) <= self.most
        return replace(self, labels=self.labels | new) if fits else None


@dataclass(frozen=True, eq=False)
class Headroom:
    """The labels, rows and cells that a buffer can gain without a new proof."""

    bounds: Mapping[str, LabelBound] = field(default_factory=dict)
    rows: float = math.inf
    cells: float = math.inf

    @classmethod
    def of(cls, pool: Pool, settings: Settings) -> "Headroom":
        """The headroom of a pool, or an `InputError` if it cannot be learned as it is."""
        domain, _ = pool.domain(settings)
        if isinstance(pool.tally, TableTally):
            return _of_table(pool, pool.tally, domain, settings)
        return _of_baskets(pool, settings)

    def after(self, tally: Tally, count: int) -> "Headroom | None":
        """What is left after `count` more rows, or None if they need a new proof."""
        if count > self.rows or tally.cells > self.cells:
            return None
        if isinstance(tally, BasketTally):
            values = {ITEMS: tally.values}
        else:
            values = dict(zip(tally.names, tally.values, strict=True))
        bounds = {}
        for name, bound in self.bounds.items():
            if (left := bound.after(values[name])) is None:
                return None
            bounds[name] = left
        return Headroom(bounds, self.rows - count, self.cells - tally.cells)


def _of_table(pool: Pool, tally: TableTally, domain: Domain, settings: Settings) -> Headroom:
    """No column may pass the limit on categories, and one must stay unlike ids."""
    columns = {column.name: column for column in domain.columns}
    earlier = {
        column.name: Profile.of_column(column, totals, factor)
        for density, factor in pool.densities
        for column, totals in zip(density.domain.columns, density.totals, strict=True)
    }
    bounds: dict[str, LabelBound] = {}
    unlike_ids: dict[str, float] = {}
    rows, safe, safe_rows = math.inf, False, 0.0
    for at, name in enumerate(tally.names):
        column = columns.get(name)
        if column is not None and (column.closed or name in pool.declared):
            safe = True
            continue
        safe |= name in settings.categorical
        occurrences = pool.occurrences(at)
        values, occurrences = (
            chosen(tally.values[at], occurrences > 0),
            occurrences[occurrences > 0],
        )
        past = earlier.get(name, Profile())
        if column is not None and (column.pooled or column.scale):
            # Once learned it is never taken for ids, and a pooled one has no limit on labels.
            learned = past.known is not None and bool(past.known.pooled or past.known.scale)
            safe |= learned
            if column.scale:
                texts = frozenset(column.categories)
                bounds[name] = LabelBound(texts, len(texts), binned=True, scale=column.scale)
            elif not learned and (settings.half_life or column.size == 2):
                rows = 0  # It may be left with no frequent value.
            continue
        if column is not None and not safe:
            safe_rows = max(safe_rows, _rows_unlike_ids(past, values, occurrences))
        if column.bins if column else len(values) > MAX_CATEGORIES and is_quantity(values):
            texts = frozenset(texts_of(_without_numbers(values)).to_pylist())
            bounds[name] = LabelBound(texts, len(texts), binned=True)
            safe |= column is not None and _stays_a_quantity(name, values, occurrences)
        elif column is None and len(values) > MAX_CATEGORIES:
            # It is left out for as long as most of its values are rare, as `identifies` has it.
            rows = min(rows, int(np.count_nonzero(occurrences <= 5)) - len(values) // 2 - 1)
        else:
            labels = _labels(column or past.known, values if column is None else None)
            bounds[name] = LabelBound(labels, MAX_CATEGORIES)
            most = max(9, min(500, int(occurrences.sum()) // 2))
            if len(labels) <= most and len(values) <= len(labels):
                unlike_ids[name] = most
    if not safe and unlike_ids:
        name = max(unlike_ids, key=lambda name: unlike_ids[name] - len(bounds[name].labels))
        bounds[name], safe = replace(bounds[name], most=unlike_ids[name]), True
    return Headroom(bounds, rows if safe else min(rows, safe_rows))


def _rows_unlike_ids(past: Profile, values: pa.Array, occurrences: Floats) -> float:
    """The rows for which a column's values, with the earlier ones, stay too common for ids."""
    if past.spread is not None:
        return float(past.spread.below[-1] - occurrences.sum())
    pooled = np.array(list(pooled_counts(past, values, occurrences).values()))
    common = max(500, 2 * int(np.count_nonzero(pooled > 5)) - 1)
    return float(min(pooled.sum() // 2, common) - len(pooled))


def _labels(column: Column | None, values: pa.Array | None) -> frozenset[str]:
    shown = () if values is None else texts_of(values).to_pylist()
    return frozenset((*(column.categories if column else ()), *shown))


def _stays_a_quantity(name: str, values: pa.Array, occurrences: Floats) -> bool:
    """Whether more numbers cannot make ids of these: one has a fraction, or has repeated."""
    if not is_quantity(values):
        return False
    if np.any(numbers_in(values) % 1 > 0):
        return True
    rarest = np.append(2.0, np.ones(len(values) - 1))
    return bool(occurrences.max() > 1) and not identifies(name, values, rarest)


def _without_numbers(values: pa.Array, scale: Scale | None = None) -> pa.Array:
    """The values that could turn a quantity into categories."""
    return values if zero_padded(values) else chosen(values, np.isnan(numbers_in(values, scale)))


def _of_baskets(pool: Pool, settings: Settings) -> Headroom:
    """The items must stay within their limits, and one must be remembered."""
    counts = pool.item_counts()
    ranked = sorted(counts.values(), reverse=True)
    half_life, cells = settings.half_life or math.inf, MAX_KNOWN_ITEMS - len(counts)
    rows = half_life * (math.log2(ranked[0] / FORGOTTEN) - 1) if settings.half_life else math.inf
    if settings.min_support is None:
        return Headroom(rows=rows, cells=cells)
    if len(counts) <= MAX_COLUMNS:
        return Headroom({ITEMS: LabelBound(frozenset(counts), MAX_COLUMNS)}, rows, cells)
    # A basket adds at most 1 to an item, and within a half-life the gap at most halves.
    gap = settings.min_support * pool.rows - ranked[MAX_COLUMNS]
    return Headroom(rows=min(rows, half_life, gap / 2 - 1), cells=cells)

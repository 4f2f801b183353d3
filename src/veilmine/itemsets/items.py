"""The items that one mining run works with, numbered in the order of their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.data.domain import Domain
from veilmine.data.items import Span, runs_of_codes, span_name
from veilmine.itemsets.sets import PAD, Sets, pad_itemsets, tidy

# A wider range is true of most rows, and so says little and joins nearly every itemset.
WIDEST_RANGE = 0.5


@dataclass(frozen=True, eq=False)
class Items:
    """The numbered items of one mining run.

    Item `i` holds where column `columns[i]` has a code from `lows[i]` to `highs[i]`.
    """

    names: tuple[str, ...]
    columns: Ints
    lows: Ints
    highs: Ints
    wider: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """Pairs of an item and one of its groups, sorted. No itemset holds items of both columns."""

    @classmethod
    def of(
        cls, domain: Domain, spans: set[Span], groups: Mapping[Span, list[Span]] | None = None
    ) -> "Items":
        named = sorted((span_name(domain, span), span) for span in spans)
        table = np.array([span for _, span in named], np.int64).reshape(-1, 3)
        items = cls(tuple(name for name, _ in named), *np.ascontiguousarray(table.T))
        if not groups:
            return items
        own = items.numbers
        pairs = [(own[s], own[group]) for s in own for group in groups.get(s, ()) if group in own]
        return replace(items, wider=np.array(pairs, np.int64).reshape(-1, 2))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def numbers(self) -> dict[Span, int]:
        spans = zip(self.columns.tolist(), self.lows.tolist(), self.highs.tolist(), strict=True)
        return {span: number for number, span in enumerate(spans)}

    @cached_property
    def extents(self) -> Ints:
        """For each item, the first and last of some places; items that overlap exclude each other.

        A column has a place, followed by those of the columns that are narrower than it. That takes
        a tree, so a column goes under the narrowest of its groups, and `restating` does the rest.
        """
        if not len(self.wider):
            return np.column_stack([self.columns, self.columns])
        pairs = np.unique(self.columns[self.wider], axis=0)
        heights = np.bincount(pairs[:, 0], minlength=self.columns.max() + 1)
        pairs = pairs[heights[pairs[:, 1]] < heights[pairs[:, 0]]]
        parents = dict(pairs[np.argsort(heights[pairs[:, 1]], stable=True)].tolist())

        def path(column: int) -> tuple[int, ...]:
            return (*(path(parents[column]) if column in parents else ()), column)

        extents = np.zeros((len(heights), 2), np.int64)
        for place, line in enumerate(sorted(map(path, set(self.columns.tolist())))):
            extents[line[-1], 0], extents[list(line), 1] = place, place
        return extents[self.columns]

    def restating(self, sets: Sets) -> Flags:
        """For each item of each itemset, whether the itemset holds one that it is a group of."""
        found, size = np.zeros(sets.shape, np.bool_), int(self.columns.max(initial=0)) + 2
        columns = np.append(self.columns, size - 1)[sets]
        keys = self.columns[self.wider] @ np.array([size, 1])
        for narrow in columns.T if len(keys) else ():
            found |= np.isin(narrow[:, None] * size + columns, keys)
        return found

    def implied(self, sets: Sets) -> Sets:
        """The itemsets, with every range that contains one of their items."""
        if np.array_equal(self.lows, self.highs):
            return sets
        around = (self.lows <= self.lows[:, None]) & (self.highs >= self.highs[:, None])
        around &= self.columns == self.columns[:, None]
        sizes = np.append(around.sum(axis=1), 0)
        wider = pad_itemsets(np.nonzero(around)[1], sizes)[sets]
        return tidy(pad_itemsets(wider[wider != PAD], sizes[sets].sum(axis=1)))

    def narrowest(self, sets: Sets) -> Sets:
        """The itemsets, less each range that contains another item of the same itemset."""
        columns, widths = np.append(self.columns, -1), np.append(self.highs - self.lows, 0)
        order = np.argsort((columns * (widths.max() + 1) + widths)[sets], axis=1)
        sets = np.take_along_axis(sets, order, axis=1)
        sets[:, 1:][columns[sets[:, 1:]] == columns[sets[:, :-1]]] = PAD
        return tidy(sets)


def frequent_spans(domain: Domain, totals: Ints, min_count: int, *, ranges: bool) -> set[Span]:
    """The values, and if asked the runs of bins or counts, that weigh at least `min_count`."""
    places = np.flatnonzero(totals >= min_count)
    columns = np.searchsorted(domain.starts, places, side="right") - 1
    pairs = zip(columns.tolist(), (places - domain.starts[columns]).tolist(), strict=True)
    spans = {(column, code, code) for column, code in pairs if code}
    for at, column in enumerate(domain.columns if ranges else ()):
        through = np.cumsum(totals[domain.starts[at] : domain.starts[at + 1]])
        for low, high in runs_of_codes(column):
            weight = through[high] - through[low - 1]
            if min_count <= weight <= WIDEST_RANGE * through[-1]:
                spans.add((at, low, high))
    return spans


def names_in(sets: Sets, names: Sequence[str]) -> list[list[str]]:
    """The names of the items of each itemset."""
    flat = np.array(names, object)[sets[sets != PAD]].tolist()
    ends = np.cumsum((sets != PAD).sum(axis=1)).tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]

"""One mining run: settle the threshold, index the rows, and send the chosen miner through them."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints
from veilmine.data.items import Span, named_spans
from veilmine.errors import InputError
from veilmine.itemsets.indexes.bitsets import Bitsets
from veilmine.itemsets.indexes.occurrences import Occurrences, SparseIndex
from veilmine.itemsets.items import Items, frequent_spans
from veilmine.itemsets.miners.apriori import apriori
from veilmine.itemsets.miners.correlated import MAX_CLASSES, TargetClasses
from veilmine.itemsets.miners.depth_first import Roots, depth_first
from veilmine.itemsets.miners.ison import ison, path_itemsets
from veilmine.itemsets.miners.moment_window import Window
from veilmine.itemsets.miners.poet import poet
from veilmine.itemsets.miners.search import MAX_ITEMSETS, Count, MostFrequent, Search, apart
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import DEFAULT_DRAWS, Request
from veilmine.itemsets.sets import (
    PAD,
    Counted,
    Sets,
    add_items,
    distinct,
    empty_sets,
    inverse,
    renumber_items,
    singles,
    stack_counted,
    tidy,
)

_MOST_ANCHORS = 10_000
# Rows are sparse if, on average, they hold under this share of the frequent items.
_SPARSE = 1 / 64
# Longer bitsets go by levels, which counts fewer candidates and keeps their words in the cache.
_SHORT_WORDS = 1024


class MinedItemsets(NamedTuple):
    """Itemsets in no order; under `top`, the best ones and perhaps some more."""

    miner: "Miner"
    support: float
    sets: Sets
    counts: Ints


@dataclass(frozen=True, eq=False)
class Miner:
    """A source indexed for a request, at `lowest` support or above."""

    source: MiningSource
    request: Request
    lowest: float

    def min_count(self, support: float) -> int:
        return max(math.ceil(support * self.source.total * (1 - self.request.slack)), 1)

    @cached_property
    def _target(self) -> list[Span]:
        if self.request.target is None:
            return []
        spans = named_spans(self.source.domain, self.request.target, "`--target`")
        if self.request.for_rules:
            return self._frequent([s for s in spans if len(spans) == 1 or self.source.is_named(s)])
        if len(spans) > MAX_CLASSES:
            raise InputError(
                f"`--target` has {len(spans):,} values, and at most {MAX_CLASSES} can be classes. "
                "Name one of them, as COLUMN=VALUE."
            )
        return spans

    @cached_property
    def _named(self) -> list[list[Span]]:
        return [
            named_spans(self.source.domain, text, "`--with`") for text in self.request.with_items
        ]

    @cached_property
    def _ranged(self) -> set[int]:
        """The numeric columns that `--with` names, of which any range will do."""
        columns = {spans[0][0] for spans in self._named if len(spans) > 1}
        return {column for column, low, high in self._optional if low < high} & columns

    @cached_property
    def _required(self) -> list[list[Span]]:
        """An itemset holds one item from each of these lists."""
        named = []
        for spans in self._named:
            if len(spans) == 1 or spans[0][0] not in self._ranged:
                named.append(spans)
            elif self.request.kind == "all":  # Closed sets are compared across ranges; see `mine`.
                named.append([span for span in self._optional if span[0] == spans[0][0]])
        if self.request.for_rules and self.request.target is not None:
            named.append(self._target)
        required = [self._frequent(spans) for spans in named]
        if math.prod(map(len, required)) > _MOST_ANCHORS:
            raise InputError("`--with` names too many columns. Name their values, as COLUMN=VALUE.")
        return required

    def _frequent(self, spans: list[Span]) -> list[Span]:
        return [span for span in spans if self.source.weight(span) >= self.min_count(self.lowest)]

    @cached_property
    def _optional(self) -> set[Span]:
        """The items that a search may add."""
        source, least = self.source, self.min_count(self.lowest)
        spans = frequent_spans(source.domain, source.totals, least, ranges=self.request.ranges)
        barred = {column for column, _, _ in self._target}
        return {span for span in spans if span[0] not in barred and source.offers(span)}

    @cached_property
    def items(self) -> Items:
        return Items.of(
            self.source.domain,
            self._optional.union(self._target, *self._required),
            self.source.groups,
        )

    @cached_property
    def targets(self) -> list[int]:
        return [self.items.numbers[span] for span in self._target]

    @cached_property
    def index(self) -> Bitsets | SparseIndex | Window:
        """What counts itemsets: chosen by the method, and then by the density of the rows."""
        source, request, items = self.source, self.request, self.items
        if source.stream is None:
            places = source.domain.starts[items.columns] + items.lows
            sparse = source.totals[places].sum() < _SPARSE * source.total * len(items)
            if sparse and self._may_descend and not request.ranges:
                return SparseIndex.of(source.rows, places)
            return source.bitsets(items)
        search = self._search(source.bitsets(items).count, self.lowest)
        if request.kind == "all" and not (request.top or self._required):  # Before the long slide.
            search.refuse_explosion()
        return Window.after(source.stream, items, source.total, search.min_count)

    @property
    def _may_descend(self) -> bool:
        """Whether depth-first search will do. Under `top`, one by levels prunes far sooner."""
        request = self.request
        return request.kind != "all" or (request.method == "apriori" and request.top is None)

    @cached_property
    def classes(self) -> TargetClasses | None:
        if self.request.for_rules or self.request.target is None:
            return None
        assert not isinstance(self.index, Window)
        return TargetClasses(self.index, self.targets)

    @cached_property
    def _paths(self) -> Sets:
        assert self.source.density is not None
        return path_itemsets(self.source.density, self.items)

    def mine(self, support: float | None = None, limit: int = MAX_ITEMSETS) -> MinedItemsets:
        """At most `limit` itemsets at this support, by default the lowest."""
        support, items, request = support or self.lowest, self.items, self.request
        base, parts = self._search(self.index.count, support, limit), list[Counted]()
        anchors = {frozenset(spans) for spans in itertools.product(*self._required)}
        with progress.task("Mining itemsets") as base.advance:
            for anchor in sorted(sorted(items.numbers[span] for span in each) for each in anchors):
                if len(set(items.columns[anchor])) == len(anchor) <= base.max_len:
                    found = sum(len(sets) for sets, _ in parts)
                    search = replace(base, max_len=base.max_len - len(anchor), found=found)
                    parts.append(self._mine_around(anchor, search))
        sets, counts = stack_counted(parts)
        if request.ranges and request.kind != "all":
            sets = items.narrowest(sets)
        if len(items.wider) and request.kind != "all":
            sets = tidy(np.where(items.restating(sets), PAD, sets))
            counts = base.count(sets := sets[distinct(sets)])
        kept = (sets[:, 0] != PAD) & (sets[:, base.max_len :] == PAD).all(axis=1)
        if len(items.wider):
            kept &= ~items.restating(sets).any(axis=1)
        for column in self._ranged:
            kept &= (renumber_items(sets, items.columns) == column).any(axis=1)
        if not kept.all():
            sets, counts = sets.compress(kept, axis=0), counts[kept]
        return MinedItemsets(self, support, sets, counts)

    def _search(self, count: Count, support: float, limit: int = MAX_ITEMSETS) -> Search:
        request, least = self.request, self.min_count(support)
        longest, said = request.max_len or len(self.items), request.narrowing
        return Search(count, self.items.extents, least, longest, limit, request.kind, said)

    def _mine_around(self, anchor: list[int], search: Search) -> Counted:
        """The itemsets that hold the `anchor`, from the rows that hold it and no others."""
        index, request, items = self.index.where(anchor), self.request, self.items
        if isinstance(index, Window) and request.kind != "all":
            return index.closed(maximal=request.kind == "maximal")
        if (own := index.count(empty_sets(1)))[0] < search.min_count:
            return stack_counted([])
        # The frequent items that may join the anchor, rarest first. The search knows only those.
        free = np.array(sorted(items.numbers[span] for span in self._optional), np.int64)
        free = free[apart(items.extents, free[:, None], np.array(anchor, int)).all(axis=1)]
        supports = index.count(singles(free))
        order = np.argsort(supports, kind="stable")[np.sort(supports) >= search.min_count]
        free, supports = free[order], supports[order]
        search.extents, places = items.extents[free], inverse(free, len(items))
        search.count = lambda sets: index.count(renumber_items(sets, free))
        if isinstance(index, SparseIndex):
            lists = Occurrences.of(index.rows.renumbered(places, len(free)))
            return self._descend(search, Roots(lists, free, supports, int(own[0])), anchor)
        short = isinstance(index, Bitsets) and len(index.digits) <= _SHORT_WORDS
        if isinstance(index, Bitsets) and self._may_descend and (short or request.kind != "all"):
            return self._descend(search, Roots(index, free, supports, int(own[0])), anchor)

        def whole(sets: Sets) -> Sets:
            return add_items(renumber_items(sets, free), anchor)

        if not (len(free) and search.max_len):
            found = stack_counted([])
        elif request.method == "poet":
            assert isinstance(index, Bitsets)
            found = poet(search, index, free, request.draws or DEFAULT_DRAWS, request.seed)
        else:
            if request.top is not None:
                search.admit = MostFrequent(request.top)
                if self.classes is not None:
                    search.admit = self.classes.most_correlated(
                        request.top, search.min_count, whole
                    )
            search.refuse_explosion()
            if request.method == "ison":
                found = ison(search, tidy(renumber_items(self._paths, places)))
            else:
                found = apriori(search)
        sets, counts = stack_counted([(empty_sets(1), own), found])
        return whole(sets), counts

    def _descend(self, search: Search, roots: Roots, anchor: list[int]) -> Counted:
        if (self.request.ranges or len(self.items.wider)) and search.kind != "all":
            search.max_len = len(roots.items)  # Wider items count too, until the end.
        sets, counts = depth_first(search, roots, self.request.equal_within)
        return add_items(sets, anchor) if anchor else sets, counts

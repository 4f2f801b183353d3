"""One mining run: settle the threshold, index the rows, and send the chosen miner through them."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints
from veilmine.data.items import Span, named_spans
from veilmine.errors import InputError
from veilmine.itemsets.indexes.bitsets import Bitsets
from veilmine.itemsets.indexes.occurrences import Occurrences, SparseIndex
from veilmine.itemsets.items import Items, frequent_spans
from veilmine.itemsets.miners.apriori import apriori
from veilmine.itemsets.miners.correlated import MAX_CLASSES, Classes
from veilmine.itemsets.miners.depth_first import Roots, depth_first
from veilmine.itemsets.miners.ison import ison, path_itemsets
from veilmine.itemsets.miners.moment_window import Window
from veilmine.itemsets.miners.poet import poet
from veilmine.itemsets.miners.search import MAX_ITEMSETS, MostFrequent, Search, apart
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import DEFAULT_DRAWS, Request
from veilmine.itemsets.sets import (
    PAD,
    Counted,
    Sets,
    add_items,
    distinct,
    empty_sets,
    hold_all_items,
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


@dataclass(frozen=True, eq=False)
class Miner:
    """A source indexed for a request, at `lowest` support or above.

    For rules, every itemset holds a target item; otherwise none does, and the target ranks them.
    """

    source: MiningSource
    request: Request
    lowest: float
    for_rules: bool = False

    def min_count(self, support: float) -> int:
        return max(math.ceil(support * self.source.total * (1 - self.request.slack)), 1)

    @cached_property
    def _target(self) -> list[Span]:
        if self.request.target is None:
            return []
        spans = named_spans(self.source.domain, self.request.target, "`--target`")
        if self.for_rules:
            return self._frequent(spans)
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
        if self.for_rules and self.request.target is not None:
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
        source, request, least = self.source, self.request, self.min_count(self.lowest)
        if source.stream is None:
            if self._may_descend and not request.ranges and self._density < _SPARSE:
                return SparseIndex(source.rows, self.items)
            return source.bitsets(self.items)
        if request.kind == "all" and not (request.top or self._required):  # Before the long slide.
            count, longest = source.bitsets(self.items).count, request.max_len or len(self.items)
            search = Search(count, self.items.extents, least, longest, advice=self._advice)
            search.refuse_explosion()
        return Window.after(source.stream, self.items, source.total, least)

    @property
    def _may_descend(self) -> bool:
        """Whether depth-first search will do. Under `top`, one by levels prunes far sooner."""
        request = self.request
        return request.kind != "all" or (request.method == "apriori" and request.top is None)

    @property
    def _density(self) -> float:
        source, items = self.source, self.items
        weights = source.totals[source.domain.starts[items.columns] + items.lows]
        return float(weights.mean()) / source.total if len(items) else 1.0

    @property
    def _advice(self) -> str:
        return self.request.narrowing(for_rules=self.for_rules)

    @cached_property
    def classes(self) -> Classes | None:
        if self.for_rules or self.request.target is None:
            return None
        index = self.index.bitsets if isinstance(self.index, SparseIndex) else self.index
        assert isinstance(index, Bitsets)
        return Classes(index, self.targets)

    @cached_property
    def _paths(self) -> Sets:
        assert self.source.density is not None
        return path_itemsets(self.source.density, self.items)

    @cached_property
    def _closed_in_window(self) -> Counted:
        assert isinstance(self.index, Window)
        return self.index.closed(maximal=self.request.kind == "maximal")

    def mine(self, support: float, limit: int = MAX_ITEMSETS) -> Counted:
        """The itemsets in no order; under `top`, the best ones and perhaps some more."""
        with progress.task("Mining itemsets") as advance:
            numbers, parts = self.items.numbers, list[Counted]()
            anchors = {frozenset(spans) for spans in itertools.product(*self._required)}
            count, longest = self.index.count, self.request.max_len or len(self.items)
            for anchor in sorted(sorted(numbers[span] for span in spans) for spans in anchors):
                if len(set(self.items.columns[anchor])) == len(anchor) <= longest:
                    room = longest - len(anchor)
                    search = Search(count, self.items.extents, self.min_count(support), room, limit)
                    search.advance, search.found = advance, sum(len(sets) for sets, _ in parts)
                    search.kind, search.advice = self.request.kind, self._advice
                    parts.append(self._mine_around(anchor, search))
        sets, counts = stack_counted(parts)
        if self.request.ranges and self.request.kind != "all":
            sets = self.items.narrowest(sets)
        kept = sets[:, 0] != PAD
        if len(self.items.wider) and self.request.kind == "all":
            kept &= ~self.items.restating(sets).any(axis=1)
        elif len(self.items.wider):
            sets = tidy(np.where(self.items.restating(sets), PAD, sets))
            sets = sets[distinct(sets)]
            counts, kept = count(sets), sets[:, 0] != PAD
        if sets.shape[1] > longest:
            kept &= sets[:, longest] == PAD
        for column in self._ranged:
            kept &= (renumber_items(sets, self.items.columns) == column).any(axis=1)
        return (sets, counts) if kept.all() else (sets.compress(kept, axis=0), counts[kept])

    def _mine_around(self, anchor: list[int], search: Search) -> Counted:
        """The itemsets that hold the `anchor`, from the rows that hold it and no others."""
        index, request = self.index, self.request
        if isinstance(index, Window) and request.kind != "all":
            sets, counts = self._closed_in_window
            return sets[hold_all_items(sets, anchor)], counts[hold_all_items(sets, anchor)]
        if isinstance(index, SparseIndex):
            return self._mine_sparse(index, anchor, search)
        if isinstance(index, Bitsets):
            index = index.where(anchor)

        def count(sets: Sets) -> Ints:
            return index.count(add_items(sets, anchor) if isinstance(index, Window) else sets)

        own = count(empty_sets(1))
        if own[0] < search.min_count:
            return stack_counted([])
        free, supports = self._free(anchor, search, lambda items: count(singles(items)))
        if (
            self._may_descend
            and isinstance(index, Bitsets)
            and (request.kind != "all" or len(index.digits) <= _SHORT_WORDS)
        ):
            return self._descend(search, Roots(index, free, supports, int(own[0])), anchor)

        def whole(sets: Sets) -> Sets:
            return add_items(renumber_items(sets, free), anchor)

        search = replace(
            search,
            count=lambda sets: count(renumber_items(sets, free)),
            extents=self.items.extents[free],
        )
        if request.top is not None and request.method != "poet":
            search.admit = MostFrequent(request.top)
            if self.classes is not None:
                search.admit = self.classes.most_correlated(request.top, search.min_count, whole)
        found = [(empty_sets(1), own)]
        if len(free) and search.max_len:
            found.append(self._run(search, index, free))
        sets, counts = stack_counted(found)
        return whole(sets), counts

    def _free(
        self, anchor: list[int], search: Search, weigh: Callable[[Ints], Ints]
    ) -> tuple[Ints, Ints]:
        """The frequent items that may join the `anchor`, rarest first, and their supports."""
        free = np.array(sorted(self.items.numbers[span] for span in self._optional), np.int64)
        free = free[apart(self.items.extents, free[:, None], np.array(anchor, int)).all(axis=1)]
        supports = weigh(free)
        order = np.argsort(supports, kind="stable")[np.sort(supports) >= search.min_count]
        return free[order], supports[order]

    def _mine_sparse(self, index: SparseIndex, anchor: list[int], search: Search) -> Counted:
        rows = index.baskets(anchor)
        if (total := int(rows.weights.sum())) < search.min_count:
            return stack_counted([])
        free, supports = self._free(anchor, search, rows.totals()[1::2].take)
        places = np.full(len(self.items), -1)
        places[free] = np.arange(len(free))
        lists = Occurrences.of(rows.renumbered(places, len(free)))
        return self._descend(search, Roots(lists, free, supports, total), anchor)

    def _descend(self, search: Search, roots: Roots, anchor: list[int]) -> Counted:
        search.extents = self.items.extents[roots.items]
        if (self.request.ranges or len(self.items.wider)) and search.kind != "all":
            search.max_len = len(roots.items)  # Wider items count too, until the end.
        sets, counts = depth_first(search, roots, self.request.equal_within)
        return add_items(sets, anchor) if anchor else sets, counts

    def _run(self, search: Search, index: Bitsets | Window, free: Ints) -> Counted:
        request = self.request
        if request.method == "poet":
            assert isinstance(index, Bitsets)
            return poet(
                search, index, free, draws=request.draws or DEFAULT_DRAWS, seed=request.seed
            )
        search.refuse_explosion()
        if request.method != "ison":
            return apriori(search)
        places = np.full(len(self.items), -1)
        places[free] = np.arange(len(free))
        return ison(search, tidy(renumber_items(self._paths, places)))

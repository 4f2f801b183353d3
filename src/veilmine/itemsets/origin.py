"""`Origin`: how itemsets were counted, which is all that their intervals and rules need."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.domain import PRESENT, Domain
from veilmine.density.uncertainty.accuracy import (
    ALTERED,
    UNRECORDED,
    Accuracy,
    Conditions,
    Sampling,
)
from veilmine.guarantee.privacy import Privacy
from veilmine.itemsets.indexes.row_index import ItemTest, RowIndex
from veilmine.itemsets.items import Items
from veilmine.itemsets.miners.search import Count
from veilmine.itemsets.mining import Miner
from veilmine.itemsets.mining_source import MiningSource
from veilmine.itemsets.request import Request
from veilmine.itemsets.results.facts import Facts, Weighted
from veilmine.itemsets.results.given import given_texts
from veilmine.itemsets.results.patterns import Patterns
from veilmine.itemsets.results.readable import counted, counted_rows
from veilmine.itemsets.results.tabular import Columns
from veilmine.itemsets.rules.subsets import SubsetTable, TooManyRules
from veilmine.itemsets.sets import Counted, Sets, stack_counted

# A copy of exact itemsets keeps the counts of at most so many subsets that it lacks.
MOST_SUBSETS = 200_000


@dataclass(frozen=True, eq=False)
class Origin:
    """How itemsets were counted. A count of `total` stands for `size` rows, or effective rows.

    A copy, or a loaded result, has no `source`, and for exact itemsets nothing to `count` with.
    It may know some further `subsets`.
    """

    request: Request
    facts: Facts
    privacy: Privacy | None
    domain: Domain
    items: Items
    accuracy: Accuracy
    size: float
    total: int
    count: Count | None = None
    source: MiningSource | None = None
    subsets: tuple[Counted, ...] = ()

    @classmethod
    def of(cls, miner: Miner, support: float) -> "Origin":
        source, request, people = miner.source, miner.request, miner.source.people
        facts = Facts(
            rows=round(source.row_count),
            weighted=Weighted.of(source.weighted),
            person=people and people.column,
            people=len(np.unique(people.numbers)) if people else 0,
            target=request.target,
            empty_outcomes=None if request.target is None else source.empty_outcomes,
            method=request.method,
            min_support=float(support),
            given=given_texts(source.domain, request.given),
        )
        accuracy = source.accuracy or Accuracy(Sampling(source.size))
        known = source.privacy, source.domain, miner.items, accuracy, source.size, source.total
        return cls(request, facts, *known, miner.index.count, source)

    @classmethod
    def of_saved(cls, result: Patterns[Any]) -> "Origin":
        """That of loaded itemsets: each item is a column of its own, and the error is unknown."""
        facts, domain = result._facts, Domain.of_items(list(result._item_names))
        items = Items.of(domain, {(at, PRESENT, PRESENT) for at in range(len(domain))})
        request = Request(method="apriori" if facts.counted else "ison")
        return cls(
            request, facts, result.privacy, domain, items, Accuracy(None), facts.rows, 1 << 50
        )

    def without_rows(self, itemsets: Columns) -> "Origin":
        """For a copy of these itemsets. A model's counts are of rows that it made up."""
        bare = replace(self, source=None, count=None if self.request.exact else self.count)
        if self.request.exact and self.request.automatic and self.source is not None:
            with suppress(TooManyRules):
                found = self.table_of(itemsets).further_subsets(MOST_SUBSETS)
                return replace(bare, subsets=(found,))
        return bare

    def table(self, sets: Sets, counts: Ints) -> SubsetTable:
        known = stack_counted([(sets, counts), *self.subsets])
        return SubsetTable(*known, self.total, self.count, len(self.items))

    def table_of(self, itemsets: Columns) -> SubsetTable:
        counts = np.rint(np.nan_to_num(itemsets["support"]) * self.total).astype(np.int64)
        return self.table(itemsets["items"], counts)

    @cached_property
    def index(self) -> RowIndex:
        """For counts by stratum or by person."""
        assert self.source is not None
        return RowIndex.of(self.source.rows, self.tests)

    @cached_property
    def tests(self) -> list[ItemTest]:
        return [ItemTest.of(self.domain, span) for span in self.items.numbers]

    @cached_property
    def conditions(self) -> Conditions:
        return [test.condition for test in self.tests]

    @property
    def noisy(self) -> bool:
        return self.privacy is not None and self.privacy.noisy

    def lead(self, count: int, noun: str, *thresholds: str) -> str:
        """The first sentence of a result."""
        request, facts = self.request, self.facts
        least = " and ".join([f"support >= {facts.min_support:.4g}", *thresholds])
        how = "counted in" if facts.counted else "estimated from a model of"
        lead = (
            f"{counted(count, noun)} with {least}, {how} {'the last ' * (facts.method == 'moment')}"
            f"{counted_rows(facts.rows, self.privacy)}"
            f"{' that match the evidence' * bool(facts.given)}."
        )
        if request.shortened:
            lead += f" Each has at most {counted(request.max_len or 0, 'item')}."
        if request.kind == "closed" and request.equal_within:
            lead += f" Supports within {request.equal_within * 100:g}% count as equal."
        return lead

    def interval_notes(self) -> list[str]:
        """What any intervals allow for. A person who reads a release's figures always gets them."""
        accuracy = self.accuracy
        if not (self.request.intervals or self.privacy):
            return []
        if accuracy.uncertainty is None:
            return [UNRECORDED]
        said = f"In brackets: 95% intervals for the population, allowing for {accuracy.covers}."
        said += " They are wider because --given cuts through a bin." * (accuracy.blur > 0)
        return [said, *[ALTERED] * bool(accuracy.altered_columns)]

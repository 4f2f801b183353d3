"""Counting a list of patterns exactly, with a person's rows as one draw if they are named."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.encoding import encode
from veilmine.data.loading import read_rows, stated_columns, tally_all
from veilmine.data.parts import ReadRows
from veilmine.data.people import split_people
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import without_selection
from veilmine.data.sums import ExactQuery, Source, View
from veilmine.data.tally import BasketTally, Tally
from veilmine.data.weights import WeightedRows
from veilmine.errors import InputError, warn
from veilmine.io.layout.exact.scales import scale_of
from veilmine.io.names import listing
from veilmine.io.options import ReadOptions, SchemaSource
from veilmine.io.readers.objects import texts_of
from veilmine.itemsets.confirmation.coded_items import CodedItems, basket_items, table_items
from veilmine.itemsets.confirmation.confirmed import ListCounts
from veilmine.itemsets.confirmation.pattern_list import PatternList, read_patterns
from veilmine.itemsets.indexes.row_index import passing
from veilmine.itemsets.sets import singles, stack
from veilmine.itemsets.statistics.people import design_effects, overlaps


class ListTerms(NamedTuple):
    """The counts of a list's itemsets, of its items and of the people, and then their `products`.

    They add up over parts of the data, if no person has rows in two and no row is `weighted`.
    """

    counts: Floats | Ints
    weighted: WeightedRows | None = None


@dataclass(frozen=True)
class ListedTerms(View[Source, ListTerms]):
    """The view of rows as the `ListTerms` of some `patterns`: a saved result without figures."""

    patterns: dict[str, Any]
    schema: dict[str, Any] | None
    columns: tuple[str, ...]
    """The fields of the schema that the list mentions."""

    @classmethod
    def of(cls, patterns: PatternList, schema: SchemaSource | None) -> "ListedTerms":
        listed = patterns.blank(0).result.to_dict()
        if schema is None:
            return cls(listed, None, ())
        read = read_schema(schema)
        used = patterns.mentioned([each.name for each in read.fields])
        return cls(listed, read.to_document(), tuple(used))

    def needs(self) -> Sequence[str]:
        return self.columns

    def apply(self, units: Source) -> ListTerms:
        patterns = read_patterns(self.patterns)
        options = without_selection(replace(units.options, schema=self.schema))
        if isinstance(units.data, ReadRows):
            batches = iter(units.data.batches)
        else:
            batches = (
                read_rows(units.data, options, person=units.person) if units.data else iter(())
            )
        if (first := next(batches, None)) is None:
            return ListTerms(np.zeros(_ends(patterns)[-1], np.int64))
        return terms_in(tally_all(chain([first], batches)), patterns, options, units.person)


@dataclass(frozen=True)
class TermTotals(ExactQuery[ListTerms]):
    """The query that adds up the `ListTerms` of all holders."""

    def total(self, rows: ListTerms) -> Ints:
        return rows.counts.astype(np.int64)


def terms_in(
    tally: Tally, patterns: PatternList, options: ReadOptions, person: str | None
) -> ListTerms:
    """The terms of a list in one holder's rows."""
    tally, owners = (tally, None) if person is None else split_people(tally, person)
    items, (sets, places) = items_in(tally, patterns, options), patterns.events
    matching = passing(rows := encode(tally, items.domain), items.given)
    counts = items.count(rows, stack([sets, singles(np.arange(len(patterns.names)))]))
    people, products = counts[0], counts[places][:, overlaps(places.shape[1])] * 1.0
    if owners is not None:
        people = len(np.unique(owners.numbers[matching]))
        products = items.index(rows).products(sets, places, rows.weights, owners.numbers)
    weighted = tally.row_weights.where(matching).whole if tally.row_weights else None
    return ListTerms(np.concatenate([counts, [people], products.ravel()]), weighted)


def from_terms(
    patterns: PatternList, terms: Ints | Floats, weighted: WeightedRows | None = None
) -> ListCounts:
    """The measurement of all the parts whose terms add up to these."""
    counts, held, (people,), products = np.split(terms, _ends(patterns)[:-1])
    if not (total := int(counts[0])):
        given = listing([" or ".join(texts) for texts in patterns.facts.evidence])
        raise InputError(f"The result was mined under `--given {given}`, which no row matches.")
    listed = np.unique(stack([*patterns.sides.values()]))
    if absent := [patterns.names[item] for item in listed[listed >= 0] if not held[item]]:
        warn(
            f"No row holds {listing(absent)}. If that is a surprise, check how the data spells "
            "them, and read it with the options that the result was mined with."
        )
    size = weighted.effective if weighted else float(total)
    events = counts[patterns.events[1]].astype(np.int64)
    found = ListCounts(events, total, size, weighted=weighted)
    if people == total:
        return found
    scaled = np.asarray(products * (size / total) ** 2, float).reshape(*events.shape, -1)
    covers = f"the sampling of {int(people):,} {'person' if people == 1 else 'people'}"
    return replace(found, effects=design_effects(events * (size / total), scaled), covers=covers)


def _ends(patterns: PatternList) -> Ints:
    """Where each part of a list's terms ends."""
    sets, places = patterns.events
    return np.cumsum([len(sets), len(patterns.names), 1, places.size * places.shape[1]])


def items_in(tally: Tally, patterns: PatternList, options: ReadOptions) -> CodedItems:
    """The patterns' items, spelled as these rows have them."""
    if isinstance(tally, BasketTally):
        return basket_items(patterns, tally.values.to_pylist(), closed=False)
    names, values = tally.names, tally.values
    return table_items(
        patterns,
        names,
        lambda name: list(dict.fromkeys(texts_of(values[names.index(name)]).to_pylist())),
        stated_columns(names, options)[0].get,
        scales=lambda name: scale_of(values[names.index(name)]),
    )

"""Counting a list of patterns exactly, with a person's rows as one draw if they are named."""

from dataclasses import replace
from typing import Any

import numpy as np

from veilmine._runtime.arrays import Floats, Indexes, Ints
from veilmine.data.encoding import encode
from veilmine.data.loading import read_rows, stated_columns, tally_all
from veilmine.data.people import split_people
from veilmine.data.rows import Rows
from veilmine.data.schema.domain import without_selection
from veilmine.data.tally import BasketTally, TableTally, Tally
from veilmine.data.values import texts_of
from veilmine.errors import InputError, warn
from veilmine.io.layout.exact.scales import scale_of
from veilmine.io.names import listing
from veilmine.io.options import ReadOptions
from veilmine.itemsets.confirmation.coded_items import (
    CodedItems,
    basket_items,
    table_items,
)
from veilmine.itemsets.confirmation.measurement import Measurement
from veilmine.itemsets.confirmation.pattern_list import PatternList
from veilmine.itemsets.indexes.row_index import RowIndex
from veilmine.itemsets.sets import singles
from veilmine.itemsets.statistics.people import design_effects, overlaps


def count_exactly(
    patterns: PatternList, data: Any, options: ReadOptions, person: str | None
) -> Measurement:
    """The exact counts of the patterns in the data."""
    tally = tally_all(read_rows(data, without_selection(options), person=person))
    tally, people = (tally, None) if person is None else _apart(tally, person)
    items = items_in(tally, patterns, options)
    rows, (sets, places) = encode(tally, items.domain), patterns.events
    counts = items.count(rows, sets)
    total = _matching_rows(patterns, counts)
    _check_held(patterns, items.count(rows, singles(np.arange(len(patterns.names)))))
    weighted = tally.row_weights.where(items.matching(rows)).whole if tally.row_weights else None
    size = weighted.effective if weighted else float(total)
    found = Measurement(counts[places], total, size, items.domain.baskets, weighted=weighted)
    if people is None:
        return found
    return _by_person(found, size, *_products(patterns, items, rows, people, size / total))


def exact_terms(
    patterns: PatternList, tally: TableTally | BasketTally, options: ReadOptions, person: str | None
) -> Ints:
    """Counts that add up over parts of the data, if no person has rows in two; see `from_terms`.

    They are those of the distinct itemsets, of the items, of the people, and their `_products`.
    """
    tally, owners = (tally, None) if person is None else _apart(tally, person)
    items = items_in(tally, patterns, options)
    rows, (sets, places) = encode(tally, items.domain), patterns.events
    counts = items.count(rows, sets)
    people, products = int(counts[0]), counts[places][:, overlaps(places.shape[1])] * 1.0
    if owners is not None:
        people, products = _products(patterns, items, rows, owners, 1.0)
    held = items.count(rows, singles(np.arange(len(patterns.names))))
    return np.concatenate([counts, held, [people], products.ravel().astype(np.int64)])


def count_terms(patterns: PatternList) -> int:
    """How many `exact_terms` a list has."""
    sets, places = patterns.events
    return len(sets) + len(patterns.names) + 1 + len(places) * int(places.shape[1]) ** 2


def from_terms(patterns: PatternList, terms: Ints) -> Measurement:
    """What `count_exactly` gives on all the parts whose `exact_terms` add up to these."""
    sets, places = patterns.events
    ends = np.cumsum([len(sets), len(patterns.names), 1])
    counts, held, (people,), products = np.split(terms, ends)
    total, width = _matching_rows(patterns, counts), places.shape[1]
    _check_held(patterns, held)
    found = Measurement(counts[places], total, float(total), patterns.of_baskets)
    if people == total:
        return found
    by_pattern = products.reshape(-1, width, width).astype(np.float64)
    return _by_person(found, total, int(people), by_pattern)


def items_in(
    tally: TableTally | BasketTally, patterns: PatternList, options: ReadOptions
) -> CodedItems:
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


def _matching_rows(patterns: PatternList, counts: Ints) -> int:
    if not counts[0]:
        given = listing([" or ".join(texts) for texts in patterns.given])
        raise InputError(f"The result was mined under `--given {given}`, which no row matches.")
    return int(counts[0])


def _by_person(found: Measurement, size: float, people: int, products: Floats) -> Measurement:
    """The measurement with, for each figure of each pattern, the rows over its design effect."""
    effects = design_effects(found.counts * (size / found.total), products)
    draws = {name: size / each for name, each in effects.items()}
    covers = f"the sampling of {people:,} {'person' if people == 1 else 'people'}"
    return replace(found, draws=draws, covers=covers)


def _check_held(patterns: PatternList, counts: Ints) -> None:
    absent = [name for name, count in zip(patterns.names, counts, strict=True) if not count]
    if absent:
        warn(
            f"No row holds {listing(absent)}. If that is a surprise, check how the data spells "
            "them, and read it with the options that the result was mined with."
        )


def _apart(tally: Tally, person: str) -> tuple[Tally, Indexes]:
    rest, people = split_people(tally, person)
    return rest, people.numbers


def _products(
    patterns: PatternList, items: CodedItems, rows: Rows, persons: Indexes, scale: float
) -> tuple[int, Floats]:
    """The people, and for each pattern the summed products of a person's counts of its events.

    `scale` turns the rows' weights into effective rows.
    """
    weights = np.asarray(rows.weights * items.matching(rows) * scale, float)
    index = RowIndex.of((test.passed_by(rows) for test in items.tests), len(rows))
    return len(np.unique(persons[weights > 0])), index.products(*patterns.events, weights, persons)

"""Counting a list of patterns exactly, with a person's rows as one draw if they are named."""

from dataclasses import replace
from typing import Any

import numpy as np

from veilmine._runtime.arrays import Floats, Ints
from veilmine.data.encoding import encode
from veilmine.data.loading import read_rows, stated_columns, tally_all
from veilmine.data.people import split_people
from veilmine.data.schema.domain import without_selection
from veilmine.data.tally import BasketTally, Tally
from veilmine.data.weights import WeightedRows
from veilmine.errors import InputError, warn
from veilmine.io.layout.exact.scales import scale_of
from veilmine.io.names import listing
from veilmine.io.options import ReadOptions
from veilmine.io.readers.objects import texts_of
from veilmine.itemsets.confirmation.coded_items import (
    CodedItems,
    basket_items,
    table_items,
)
from veilmine.itemsets.confirmation.measurement import Measurement
from veilmine.itemsets.confirmation.pattern_list import PatternList
from veilmine.itemsets.sets import singles, stack
from veilmine.itemsets.statistics.people import design_effects, overlaps


def count_exactly(
    patterns: PatternList, data: Any, options: ReadOptions, person: str | None
) -> Measurement:
    """The exact counts of the patterns in the data."""
    tally = tally_all(read_rows(data, without_selection(options), person=person))
    terms, weighted = _terms(patterns, tally, options, person)
    found = from_terms(patterns, terms, weighted)
    return replace(found, baskets=isinstance(tally, BasketTally))


def exact_terms(
    patterns: PatternList, tally: Tally, options: ReadOptions, person: str | None
) -> Ints:
    """Counts that add up over parts of the data, if no person has rows in two; see `from_terms`."""
    return _terms(patterns, tally, options, person)[0].astype(np.int64)


def _terms(
    patterns: PatternList, tally: Tally, options: ReadOptions, person: str | None
) -> tuple[Floats, WeightedRows | None]:
    """The counts of the itemsets, of the items and of the people, and then their `products`."""
    tally, owners = (tally, None) if person is None else split_people(tally, person)
    items, (sets, places) = items_in(tally, patterns, options), patterns.events
    matching = items.matching(rows := encode(tally, items.domain))
    counts = items.count(rows, stack([sets, singles(np.arange(len(patterns.names)))]))
    people, products = counts[0], counts[places][:, overlaps(places.shape[1])] * 1.0
    if owners is not None:
        people, weights = len(np.unique(owners.numbers[matching])), rows.weights * matching
        products = items.index(rows).products(sets, places, weights.astype(float), owners.numbers)
    weighted = tally.row_weights.where(matching).whole if tally.row_weights else None
    return np.concatenate([counts, [people], products.ravel()]), weighted


def count_terms(patterns: PatternList) -> int:
    """How many `exact_terms` a list has."""
    sets, places = patterns.events
    return len(sets) + len(patterns.names) + 1 + len(places) * int(places.shape[1]) ** 2


def from_terms(
    patterns: PatternList, terms: Ints | Floats, weighted: WeightedRows | None = None
) -> Measurement:
    """The measurement of all the parts whose `exact_terms` add up to these."""
    sets, places = patterns.events
    ends = np.cumsum([len(sets), len(patterns.names), 1])
    counts, held, (people,), products = np.split(terms, ends)
    if not (total := int(counts[0])):
        given = listing([" or ".join(texts) for texts in patterns.given])
        raise InputError(f"The result was mined under `--given {given}`, which no row matches.")
    if absent := [name for name, count in zip(patterns.names, held, strict=True) if not count]:
        warn(
            f"No row holds {listing(absent)}. If that is a surprise, check how the data spells "
            "them, and read it with the options that the result was mined with."
        )
    size, events = weighted.effective if weighted else float(total), counts[places].astype(np.int64)
    found = Measurement(events, total, size, patterns.of_baskets, weighted=weighted)
    if people == total:
        return found
    scaled = np.asarray(products * (size / total) ** 2, float).reshape(*events.shape, -1)
    draws = {
        key: size / own for key, own in design_effects(events * (size / total), scaled).items()
    }
    covers = f"the sampling of {int(people):,} {'person' if people == 1 else 'people'}"
    return replace(found, draws=draws, covers=covers)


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

"""Counting a list of patterns exactly, with a person's rows as one draw if they are named."""

from dataclasses import replace
from typing import Any

import numpy as np

from veilmine._runtime import progress
from veilmine.data.coding import read_rows, stated_columns, tally_all
from veilmine.data.encoding import encode
from veilmine.data.rows import Rows
from veilmine.data.tally import BasketTally, TableTally
from veilmine.data.values import texts_of
from veilmine.errors import InputError, warn
from veilmine.io.arrow import Floats, Ints
from veilmine.io.inference.time_scales import scale_of
from veilmine.io.names import listing, match_name
from veilmine.io.options import ReadOptions
from veilmine.itemsets.confirmation.coded_items import CodedItems, basket_items, table_items
from veilmine.itemsets.confirmation.measurement import FIGURES, Measurement
from veilmine.itemsets.confirmation.pattern_list import PatternList
from veilmine.itemsets.sets import PAD, singles


def count_exactly(
    patterns: PatternList, data: Any, options: ReadOptions, person: str | None
) -> Measurement:
    """The exact counts of the patterns in the data."""
    tally = tally_all(read_rows(data, options))
    if isinstance(tally, BasketTally):
        if person is not None:
            raise InputError("--person is for tables. Join each person's items into one basket.")
        items = basket_items(patterns, tally.values.to_pylist(), closed=False)
    else:
        names, values = tally.names, tally.values
        items = table_items(
            patterns,
            names,
            lambda name: list(dict.fromkeys(texts_of(values[names.index(name)]).to_pylist())),
            stated_columns(names, options)[0].get,
            scales=lambda name: scale_of(values[names.index(name)]),
        )
    rows = encode(tally, items.domain)
    sets, places = patterns.distinct
    counts = items.count(rows, sets)
    if not (total := int(counts[0])):
        given = listing([" or ".join(texts) for texts in patterns.given])
        raise InputError(f"The result was mined under --given {given}, which no row matches.")
    _check_held(patterns, items.count(rows, singles(np.arange(len(patterns.names)))))
    weighted = tally.row_weights.where(items.matching(rows)).whole if tally.row_weights else None
    size = weighted.effective if weighted else float(total)
    found = Measurement(counts[places], total, size, items.domain.baskets, weighted=weighted)
    if person is None or not isinstance(tally, TableTally):
        return found
    owners = _persons(tally, person)
    people = len(np.unique(owners[items.matching(rows)]))
    covers = f"the sampling of {people:,} {'person' if people == 1 else 'people'}"
    return replace(found, draws=_draws(patterns, items, rows, owners, size / total), covers=covers)


def _check_held(patterns: PatternList, counts: Ints) -> None:
    absent = [name for name, count in zip(patterns.names, counts, strict=True) if not count]
    if absent:
        warn(
            f"No row holds {listing(absent)}. If that is a surprise, check how the data spells "
            "them, and read it with the options that the result was mined with."
        )


def _persons(tally: TableTally, column: str) -> Ints:
    """A number for each row's person."""
    at = tally.names.index(match_name(column, tally.names, option="--person"))
    if (tally.places[at] < 0).any():
        raise InputError(
            f"Some rows name no person in {tally.names[at]!r}, so it is unknown which of them "
            "belong together. Fill them in or remove them; for blank rows, add --skip-empty-rows."
        )
    return tally.places[at].astype(np.int64)


def _draws(
    patterns: PatternList, items: CodedItems, rows: Rows, persons: Ints, scale: float
) -> dict[str, Floats]:
    """For each figure of each pattern, the rows over its design effect.

    `scale` turns the rows' weights into effective rows.
    """
    weights = rows.weights * items.matching(rows) * scale
    held = np.array([np.packbits(test.passed_by(rows)) for test in items.tests])
    sizes = np.bincount(persons, weights)
    width = 3 if patterns.of_rules else 1
    products = np.empty((len(patterns), width + 1, width + 1))
    counts = np.empty((len(patterns), width + 1))
    with progress.task("Counting by person", len(patterns)) as advance:
        for at, events in enumerate(patterns.sets.reshape(len(patterns), width, -1)):
            bits = [np.bitwise_and.reduce(held[event[event != PAD]]) for event in events]
            inside = [np.flatnonzero(np.unpackbits(each).view(np.bool_)) for each in bits]
            own = [np.bincount(persons[each], weights[each], len(sizes)) for each in inside]
            by_person = np.array([*own, sizes])
            products[at], counts[at] = by_person @ by_person.T, by_person.sum(axis=1)
            advance(1)
    effects = _design_effects(counts, products)
    return {name: sizes.sum() / each for name, each in zip(FIGURES, effects, strict=False)}


def _design_effects(counts: Floats, products: Floats) -> list[Floats]:
    """A figure's cluster-robust variance over that of independent rows, and at least 1.

    `products` sums over people the products of their counts. Few people show little of their own
    spread, so the effect then leans towards its worst: that all of a person's rows are alike.
    """
    shares, size = counts / counts[:, -1:], counts.shape[1]
    # Two events overlap in the whole pattern, unless they are the same or one is all the rows.
    overlap = np.zeros((size, size), np.int64)
    overlap[-1] = overlap[:, -1] = overlap[np.diag_indices(size)] = np.arange(size)

    def effect(among: int, *slopes: Floats | float) -> Floats:
        gradient = np.column_stack([each + np.zeros(len(counts)) for each in slopes])
        robust, plain = (
            np.einsum("pe,pef,pf->p", gradient, each, gradient)
            for each in (products, counts[:, overlap])
        )
        rows = np.maximum(counts[:, among], 1)
        worst = np.maximum(products[:, among, among] / rows, 1)
        seen = np.divide(robust, plain, out=worst.copy(), where=plain > 1e-6)
        leaning = np.minimum(2 * worst / rows, 1)
        found: Floats = np.maximum(seen + leaning * np.maximum(worst - seen, 0), 1)
        return found

    if size == 2:
        return [effect(-1, 1, -shares[:, 0])]
    whole, left, right, _ = shares.T
    confidence, reverse = whole / np.maximum(left, 1e-300), whole / np.maximum(right, 1e-300)
    return [
        effect(-1, 1, 0, 0, -whole),
        effect(1, 1, -confidence, 0, 0),
        effect(1, 1, -confidence, -reverse, whole),
        effect(1, 1, -right, -left, 2 * left * right - whole),
    ]

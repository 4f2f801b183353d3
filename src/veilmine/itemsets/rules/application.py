"""Applying rules to new rows: which hold, how confident the best is, and what to recommend."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats, Indexes, Ints, starts_of
from veilmine._runtime.compiled import kernel
from veilmine._runtime.threads import parallel_map
from veilmine.checks import whole_number
from veilmine.data.encoding import encode
from veilmine.data.items import is_comparison
from veilmine.data.loading import read_units
from veilmine.data.rows import SparseRows
from veilmine.data.schema.domain import without_selection
from veilmine.data.tally import tally_of
from veilmine.errors import InputError, warn
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array
from veilmine.io.layout.reader import Batch
from veilmine.io.names import listing
from veilmine.io.options import ReadOptions, columns_in
from veilmine.itemsets.confirmation.exact import items_in
from veilmine.itemsets.confirmation.pattern_list import PatternList
from veilmine.itemsets.indexes.row_index import RowIndex
from veilmine.itemsets.results.patterns import Rules
from veilmine.itemsets.sets import PAD, Sets, inverse, singles

# A batch lists no more rules than this, even if every rule holds for every row.
_PAIRS_A_BATCH = 1 << 27


class _Indexed(NamedTuple):
    """Rows indexed by the rules' items; to recommend, also as baskets of those."""

    batch: Batch
    holders: RowIndex
    baskets: SparseRows | None


def applied_rules(
    result: Rules, data: Any, *, top: int | None = None, **options: Any
) -> Iterator[pa.RecordBatch]:
    """For each row in order, the `rules` that hold, their best `confidence`, and any `recommended`.

    A table needs only the columns of the antecedents and of the evidence. The `options` read it.
    """
    top = None if top is None else whole_number("`--top`", top, 1, 10**6)
    sides = ["antecedents"] if top is None else ["antecedents", "consequents"]
    crude = PatternList(result).stating(target=None, strata=[]).result
    rules = PatternList.of(crude, [*sides, "support", "confidence"])
    reading = rules.reading(without_selection(ReadOptions(**options)))
    step, held_items = max(_PAIRS_A_BATCH // (len(rules) + 1) // 64, 1) * 64, set[str]()

    def indexed(batch: Batch) -> _Indexed:
        cells = batch.rows
        if isinstance(cells, pa.RecordBatch):
            if top is not None:
                raise InputError("`--top` recommends items for baskets. Leave it out for a table.")
            cells = cells.select(rules.mentioned(cells.schema.names) or cells.schema.names)
        items = items_in(tally := tally_of(cells), rules, reading)
        rows, held = encode(tally, items.domain), None
        if top is not None and isinstance(rows, SparseRows):
            numbers = inverse(np.array([test.column for test in items.tests], int), rows.width)
            held = rows.renumbered(numbers, len(rules.names))
        holders = items.index(rows)
        counts = holders.count(singles(np.arange(len(rules.names))), rows.weights)
        held_items.update(compress(rules.names, counts))
        return _Indexed(batch, holders, held)

    batches = parallel_map(indexed, read_units(data, replace(reading, row_weight=None)))
    parts = ((each, at) for each in batches for at in range(0, each.holders.rows, step))
    matched = False
    for found in parallel_map(lambda part: _matches(rules, *part, step, top or 0), parts):
        matched |= found["confidence"].null_count < len(found)
        yield found
    unheld = {*columns_in(rules.names)} - {*columns_in(held_items)}
    if absent := [e for e in rules.names if is_comparison(e) and columns_in(e)[0] in unheld]:
        warn(
            f"No row holds {listing(absent)}, nor any other value that the rules name in that "
            "column. If that is a surprise, check how the data spells them."
        )
    if len(rules) and not matched:
        warn(
            "No rule holds for any row. Read the data with the options that the rules were mined "
            "with, such as `--hierarchy`."
        )


def _typed(ids: pa.Array, field: pa.Field) -> pa.Array:
    """Ids in the type of the column that they were read from."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return ids.cast(pa.string()).cast(kind)


def _matches(rules: PatternList, rows: _Indexed, start: int, size: int, top: int) -> pa.RecordBatch:
    """The output for `size` of the rows, from `start`."""
    columns = {field.name: _typed(own.slice(start, size), field) for field, own in rows.batch.ids}
    starts, places = rows.holders.part(start, size).by_row(rules.sides["antecedents"])
    confidences = np.nan_to_num(rules.result._values["confidence"])
    _highest(starts, places, confidences, best := np.full(len(starts) - 1, np.nan))
    columns["rules"] = _lists(starts, arrow_numbers(places))
    columns["confidence"] = arrow_numbers(best, valid=~np.isnan(best))
    if (held := rows.baskets) is not None:
        chosen = np.full((len(best), min(top, held.width)), PAD, np.int32)
        given = rules.sides["consequents"], confidences, held.starts[start:], held.items
        scratch = np.zeros(held.width), np.empty(held.width, np.int32)
        _recommend(starts, places, *given, *scratch, chosen)
        names = text_array(rules.names).take(arrow_numbers(chosen[chosen != PAD]))
        columns["recommended"] = _lists(starts_of((chosen != PAD).sum(axis=1)), names)
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def _lists(starts: Ints, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(arrow_numbers(starts.astype(np.int32)), values)


@kernel
def _highest(starts: Ints, places: Indexes, confidences: Floats, best: Floats) -> None:
    for row in range(len(best)):
        highest = -1.0
        for at in range(starts[row], starts[row + 1]):
            highest = max(highest, confidences[np.uint64(places[at])])
        if highest >= 0:
            best[row] = highest


@kernel
def _recommend(
    starts: Ints,
    places: Indexes,
    consequents: Sets,
    confidences: Floats,
    held_starts: Ints,
    held: Indexes,
    scores: Floats,
    scored: Indexes,
    chosen: Sets,
) -> None:
    """Fill each row of `chosen` with the items that its basket lacks, by their best rule."""
    for row in range(len(chosen)):
        count = 0
        for rule in places[starts[row] : starts[row + 1]]:
            for item in consequents[rule]:
                if item >= 0 and confidences[rule] > scores[item]:
                    if not scores[item]:
                        scored[count], count = item, count + 1
                    scores[item] = confidences[rule]
        for item in held[held_starts[row] : held_starts[row + 1]]:
            scores[item] = 0
        for place in range(min(chosen.shape[1], count)):
            best = scored[0]
            for item in scored[:count]:
                best = item if scores[item] > scores[best] else best
            if scores[best]:
                chosen[row, place], scores[best] = best, 0
        for item in scored[:count]:
            scores[item] = 0

"""`confirm` with an epsilon: one noisy measurement of a list of patterns.

Why the guarantee holds. The columns, their cuts and the query come from the list and the schema,
before a row is read. Each row is coded by itself, by the fixed grammar. The rows then reach the
result through one call of `NoisySums.measure`, which adds Gaussian noise for the query's norm times
the most that one unit's rows weigh. All the rest is computed from that answer.
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from veilmine.checks import whole_number
from veilmine.data.declared import holds_baskets
from veilmine.data.domain import Column
from veilmine.data.schema.document import Schema
from veilmine.data.schema.domain import declared_column, public_items, with_missing
from veilmine.data.sums import Source
from veilmine.errors import InputError
from veilmine.guarantee.privacy import Privacy
from veilmine.guarantee.provenance import Unit
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource
from veilmine.itemsets.confirmation.coded_items import CodedItems, basket_items, table_items
from veilmine.itemsets.confirmation.measurement import Measurement
from veilmine.itemsets.confirmation.pattern_list import PatternList
from veilmine.privacy.dp.bounded_rows import CodedRows, weight_bound
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.composition import composed
from veilmine.privacy.dp.look.run import refuse_for_baskets
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import LocalSums, NoisySum, NoisySums, Sums
from veilmine.privacy.dp.pattern_queries import PatternQuery, pattern_query
from veilmine.privacy.dp.release import required_schema, with_options

MAX_PATTERNS = 10_000


def check_list(patterns: PatternList) -> None:
    """Refuse a list that may tell of rows: it is printed with the counts, and shown to sites."""
    if not (patterns.private or patterns.written):
        raise InputError(
            "This list was not mined under differential privacy, so which patterns it holds can "
            "give rows away, whatever noise their new counts get. Mine it with `--epsilon`, or "
            "from a private release. If the patterns are public, write them in a .txt file, one "
            "a line."
        )


def count_privately(
    patterns: PatternList,
    data: Any,
    budget: Budget,
    options: ReadOptions,
    *,
    ledger: str | os.PathLike[str] | None,
    person: str | None,
    max_rows: int | None,
) -> Measurement:
    """Noisy counts of the patterns, with their guarantee."""
    check_list(patterns)
    options = with_missing(options)
    schema = required_schema(options)
    listed = [field.name for field in schema.fields if field.enum is not None]
    columns = len(schema.fields) + (person is not None)
    baskets = holds_baskets(TableSource(data, options), listed, columns)
    if baskets and (person is not None or max_rows is not None):
        raise InputError("`--person` is for tables. Join each person's items into one basket.")
    if baskets:
        refuse_for_baskets(options)
    weight_bound(options)
    if person is None and max_rows is not None:
        raise InputError(
            "`--max-rows` bounds the rows of a person. Name their column in `--person`."
        )
    most = whole_number("`--max-rows`", 1 if max_rows is None else max_rows, 1, 10**6)
    unit = Unit("basket", options.basket_key) if baskets else Unit("row")
    unit = unit if person is None else Unit("person", person)
    spending = Spending(budget, unit=unit, purpose="confirm", ledger=ledger)
    sums = LocalSums.of(Source(data, options, person), spending)
    return measure_list(sums, patterns, options, most, baskets=baskets)


def measure_list(
    sums: Sums[Source], patterns: PatternList, options: ReadOptions, most: int, *, baskets: bool
) -> Measurement:
    """Spend the whole budget on the patterns' counts, wherever the rows are."""
    check_list(patterns)
    schema, person = required_schema(options), sums.source.person
    items = public_coded_items(patterns, schema, options, baskets=baskets)
    if person is not None and find_name(person, items.domain.names):
        raise InputError(f"The result has items of {person!r}, which is the `--person` column.")
    rows = sums.view(CodedRows(items.domain, schema.to_document(), most))
    measured = measure_patterns(patterns, items, rows, most)
    assert sums.spending is not None
    bound = None if baskets and person is None else most
    privacy = with_options(sums.spending.privacy(), options)
    privacy = replace(privacy, baskets=baskets, max_rows=bound)
    return replace(measured, privacy=with_list(privacy, patterns))


def with_list(own: Privacy, patterns: PatternList) -> Privacy:
    """That of new counts together with the list and its earlier figures, which are printed too."""
    return own if patterns.privacy is None else composed(own, patterns.privacy)


def public_coded_items(
    patterns: PatternList, schema: Schema, options: ReadOptions, *, baskets: bool
) -> CodedItems:
    """The patterns' items, read with the help of the schema and of no row."""
    if baskets:
        return basket_items(patterns, public_items(schema, options).names, closed=True)
    fields = {field.name: field for field in schema.fields}

    def declared(name: str) -> Column | None:
        return declared_column(fields[name], options.bins)

    def values(name: str) -> tuple[str, ...]:
        return () if (column := declared(name)) is None else column.categories[:-1]

    where = "the result, by the schema"
    return table_items(
        patterns, list(fields), values, declared, where, lambda name: fields[name].scale
    )


def measure_patterns(
    patterns: PatternList, items: CodedItems, sums: NoisySums[Any], max_rows: int
) -> Measurement:
    """Spend the whole budget on the patterns' counts, wherever the rows are."""
    query = pattern_query(patterns, items)
    return measurement_of(patterns, query, sums.measure(query, 1.0), max_rows)


def measurement_of(
    patterns: PatternList, query: PatternQuery, answer: NoisySum, max_rows: int
) -> Measurement:
    """The patterns' counts in the noisy answer to their query.

    How alike a person's rows are is not measured. At worst they are all the same, and then rows
    that weigh `max_rows` at most a person are worth their weight over `max_rows` in draws.
    """
    noisy = np.rint(query.counts(answer.values)).astype(np.int64)
    places, total = patterns.events[1], max(int(noisy[0]), 1)
    base = np.clip(noisy[places[:, -1:]], 1, total)
    counts = np.column_stack([np.clip(noisy[places[:, :-1]], 0, base), base])
    if patterns.of_rules:
        sides = counts[:, 1:3]
        counts[:, 0] = np.clip(counts[:, 0], sides.sum(axis=1) - base[:, 0], sides.min(axis=1))
    noise = answer.sigma**2 * query.covariance(places[:, :, None], places[:, None, :])
    baskets = query.items.domain.baskets
    return Measurement(counts, total, total / max_rows, baskets, "sampling and noise", noise)

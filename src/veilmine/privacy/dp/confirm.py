"""`confirm` with an epsilon: one noisy measurement of a list of patterns.

Why the guarantee holds. The columns, their cuts and the query come from the list, any schema, and
noisy answers: the votes on how to read the cells, and whether an outcome is a flag. Each row is
coded by itself. The rest of the budget goes on one call of `Sums.measure`, which adds Gaussian
noise for the query's norm times the most that one unit's rows weigh. All else follows from that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from veilmine.checks import as_texts
from veilmine.data.domain import UNKNOWN, Column, stated_values
from veilmine.data.hierarchy import read_hierarchy
from veilmine.data.schema.document import Schema
from veilmine.data.schema.domain import declared_column, listed_items
from veilmine.data.sums import Source
from veilmine.errors import InputError, warn
from veilmine.io.layout.layout import Layout
from veilmine.io.names import find_name, name_key
from veilmine.io.options import ReadOptions, columns_in
from veilmine.io.times.scales import Scale
from veilmine.itemsets.confirmation.coded_items import CodedItems, basket_items, table_items
from veilmine.itemsets.confirmation.confirmed import ListCounts
from veilmine.itemsets.confirmation.pattern_list import PatternList
from veilmine.privacy.dp.bounded_rows import Coded, OwnedRows
from veilmine.privacy.dp.composition import composed
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.queries import CellClasses, CellCounts
from veilmine.privacy.dp.look.reading import open_reader, public_schema, read_cells
from veilmine.privacy.dp.look.run import refuse_for_baskets
from veilmine.privacy.dp.noisy_sums import NoisySum, Sums
from veilmine.privacy.dp.pattern_queries import PatternQuery, pattern_query
from veilmine.privacy.dp.release import with_options

MAX_PATTERNS = 10_000
_MOST_FOR_FLAGS = 0.05


def check_list(patterns: PatternList) -> None:
    """Refuse a list that may tell of rows: it is printed with the counts, and shown to sites."""
    if not (patterns.private or patterns.written):
        raise InputError(
            "This list was not mined under differential privacy, so which patterns it holds can "
            "give rows away, whatever noise their new counts get. Mine it with `--epsilon`, or "
            "from a private release. If the patterns are public, write them in a .txt file, one "
            "a line."
        )


def reading_for(patterns: PatternList, options: ReadOptions, *, baskets: bool) -> ReadOptions:
    """The options with only the columns that the list mentions, so that no other costs noise."""
    if baskets or options.columns:
        return options
    schema, texts = public_schema(options), [*patterns.names, *chain(*patterns.facts.evidence)]
    known = [field.name for field in schema.fields] if schema else []
    # A schema's names may hold signs themselves.
    named = (next((n for n in known if t.startswith(f"{n}=")), columns_in(t)[0]) for t in texts)
    columns = tuple({name_key(name): name for name in named}.values())
    return replace(options, columns=columns, columns_from="the list")


def measure_list(
    sums: Sums[Source], patterns: PatternList, options: ReadOptions, most: int
) -> ListCounts:
    """Spend the whole budget on the patterns' counts, wherever the rows are."""
    check_list(patterns)
    if open_reader(sums.source, options).layout.unnamed:
        options = replace(options, columns=columns_in(patterns.names))
    person, declared = sums.source.person, open_reader(sums.source, options).layout
    if person is not None and find_name(person, columns_in(patterns.names)):
        raise InputError(f"The result has items of {person!r}, which is the `--person` column.")
    if declared.baskets:
        refuse_for_baskets(options)
    items = public_coded_items(patterns, options, declared, person)  # Its errors cost nothing.
    allowance, hierarchy = Allowance(), read_hierarchy(options.hierarchy, options.level)
    cells, layout = read_cells(sums, options, allowance, most, hierarchy)
    if flags := _flags(patterns, items, options, cells, allowance, layout.units):
        items = public_coded_items(patterns, options, declared, person, flags)
    query = pattern_query(patterns, items)
    answer = cells.view(Coded(items.domain)).measure(query, 1 - allowance.spent)
    assert sums.spending is not None
    bound = None if declared.baskets and person is None else most
    own = with_options(sums.spending.privacy(), options)
    own = replace(own, baskets=declared.baskets, max_rows=bound)
    # The list and its earlier figures are printed too.
    privacy = composed(own, listed) if (listed := patterns.result.privacy) else own
    return replace(measurement_of(patterns, query, answer, most), privacy=privacy)


def public_coded_items(
    patterns: PatternList,
    options: ReadOptions,
    layout: Layout,
    person: str | None = None,
    flags: Mapping[str, str] | None = None,
) -> CodedItems:
    """The patterns' items, read with the help of any schema and of no row.

    `flags` gives the one value of the columns that are known to have no other.
    """
    schema = public_schema(options) or Schema(())
    if layout.baskets:
        stated = schema.fields and not (options.groups or options.hierarchy is not None)
        listed = listed_items(schema, options, person) if stated else None
        return basket_items(patterns, listed or (), closed=listed is not None)

    def declared(name: str) -> Column | None:
        return declared_column(field, options.bins) if (field := schema.field(name)) else None

    def values(name: str) -> Sequence[str]:
        column = declared(name)
        return column.categories[:-1] if column else as_texts((flags or {}).get(name))

    def scale(name: str) -> Scale | None:
        return field.scale if (field := schema.field(name)) else None

    return table_items(patterns, layout.names, values, declared, scales=scale)


def _flags(
    patterns: PatternList,
    items: CodedItems,
    options: ReadOptions,
    cells: Sums[OwnedRows],
    allowance: Allowance,
    units: float,
) -> dict[str, str]:
    """The outcomes, of those that no schema lists, that have just one value beside empty cells."""
    schema, asked = public_schema(options) or Schema(()), []
    for item in () if items.domain.baskets else patterns.outcomes:
        column = items.domain.columns[items.tests[item].column]
        stated = schema.field(column.name)
        named = stated_values(column.labels)
        if column.bins is None and len(named) == 1 and not (stated and stated.enum):
            asked.append(CellClasses(column.name, (*named, *UNKNOWN)))
    if not asked:
        return {}
    query = CellCounts(tuple(asked))
    share = allowance.enough(cells, query.norm, units / 200, _MOST_FOR_FLAGS)
    answer, sigma = allowance.measure(cells, query, share)
    return {
        column.name: column.labels[0]
        for column, counts in zip(asked, query.split(answer), strict=True)
        if counts.filled - counts.labels.sum()
        < min(5 * sigma, (counts.empty + counts.labels[1:].max()) / 2)
    }


def measurement_of(
    patterns: PatternList, query: PatternQuery, answer: NoisySum, max_rows: int
) -> ListCounts:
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
    if patterns.written and patterns.of_rules:
        deviations = np.sqrt(noise[:, [1, 2], [1, 2]])
        if len(unseen := np.flatnonzero((counts[:, 1:3] < 3 * deviations).any(axis=1))):
            warn(
                f"In rule {unseen[0] + 1} of the list, no count of one side rises above the noise. "
                "If that is a surprise, check how the data spells its values."
            )
    return ListCounts(counts, total, total / max_rows, "sampling and noise", noise)

"""The exact counts of a list of patterns as a view and a query, so that they add up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from veilmine._runtime.arrays import Ints
from veilmine.data.loading import read_rows, tally_all
from veilmine.data.parts import ReadRows
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import without_selection
from veilmine.data.sums import ExactQuery, Source, View
from veilmine.io.options import SchemaSource
from veilmine.itemsets.confirmation.exact import count_terms, exact_terms
from veilmine.itemsets.confirmation.pattern_list import PatternList, read_patterns


class Terms(NamedTuple):
    """One holder's `exact_terms`."""

    counts: Ints


@dataclass(frozen=True)
class ListedTerms(View[Source, Terms]):
    """The terms of a list, which is written as a saved result with none of its earlier figures."""

    patterns: dict[str, Any]
    schema: dict[str, Any] | None
    columns: tuple[str, ...]
    """The fields of the schema that the list mentions."""

    @classmethod
    def of(cls, patterns: PatternList, schema: SchemaSource | None) -> "ListedTerms":
        zeros = dict.fromkeys(patterns.earlier, np.zeros(len(patterns)))
        listed = replace(patterns, earlier=zeros, min_support=0.0, privacy=None).to_dict()
        if schema is None:
            return cls(listed, None, ())
        read, items = read_schema(schema), [name.casefold() for name in patterns.names]
        heads = {each.name: tuple(each.name.casefold() + s for s in "=<>!") for each in read.fields}
        used = (name for name, own in heads.items() if any(item.startswith(own) for item in items))
        return cls(listed, read.to_document(), tuple(used))

    def needs(self) -> Sequence[str]:
        return self.columns

    def apply(self, units: Source) -> Terms:
        patterns = read_patterns(self.patterns)
        options = without_selection(replace(units.options, schema=self.schema))
        if isinstance(units.data, ReadRows):
            batches = iter(units.data.batches)
        else:
            batches = (
                read_rows(units.data, options, person=units.person) if units.data else iter(())
            )
        if (first := next(batches, None)) is None:
            return Terms(np.zeros(count_terms(patterns), np.int64))
        tally = tally_all(chain([first], batches))
        return Terms(exact_terms(patterns, tally, options, units.person))


@dataclass(frozen=True)
class TermTotals(ExactQuery[Terms]):
    """The terms themselves."""

    def total(self, rows: Terms) -> Ints:
        return rows.counts

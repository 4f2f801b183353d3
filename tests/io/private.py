"""Data as a private run reads it, by the declared layout or by votes with little noise."""

from dataclasses import dataclass, replace
from typing import Any

from veilmine.data.declared import declare
from veilmine.data.domain import Domain
from veilmine.data.schema.document import read_schema
from veilmine.data.sums import Bounded, Source, View
from veilmine.io.layout.held import held_reader
from veilmine.io.layout.reader import Reader
from veilmine.io.layout.votes import settle
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource
from veilmine.privacy.dp.bounded_rows import Coded, bounded_cells


@dataclass(frozen=True, eq=False)
class CodedRows(View):
    """The cells by the declared layout, with no vote, in a public domain."""

    domain: Domain
    schema: dict[str, Any] | None
    max_rows: int

    def needs(self):
        return () if self.domain.baskets else self.domain.names

    def apply(self, units: Source):
        options = replace(units.options, schema=self.schema, baskets=self.domain.baskets)
        if not self.domain.baskets:
            options = replace(options, columns=self.domain.names, drop=())
        reader = declare(units.data, options, units.person)
        held = bounded_cells(
            reader.read(reader.layout), reader.options, units, self.max_rows, self.needs()
        )
        return Bounded(Coded(self.domain).apply(held.rows), held.bound, held.row_weight)


def coded_rows(data, options, domain, person=None, most=1):
    schema = options.schema and read_schema(options.schema).to_document()
    if domain.baskets:
        schema = {"fields": [{"name": "item", "categories": list(domain.names)}]}
    return CodedRows(domain, schema, most).apply(Source(data, options, person)).rows


def settled(reader, sigma=0.01):
    return settle(reader.layout, reader.votes(), sigma)


def written_batches(data, names, **options):
    reader = Reader(TableSource(data, ReadOptions(columns=list(names), **options)))
    return [written.units.rename_columns(list(names)) for written in reader.scan()]


def private_baskets(data, items=None, *, votes=False, **options):
    options = ReadOptions(skip_empty_rows=True, **options)
    reader = held_reader(Reader(TableSource(data, options), baskets=True, items=items))
    batches = reader.read(settled(reader) if votes else reader.layout)
    return sorted(sorted(basket) for batch in batches for basket in batch.rows.to_pylist())

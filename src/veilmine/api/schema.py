"""`draft_schema`: what a look finds, under noise or for review."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from veilmine.api.private_runs import private_sums
from veilmine.api.specs import SchemaSpec
from veilmine.data.column_names import IDENTIFIER_NAME, PERSONAL_NAME
from veilmine.data.domain import OTHER
from veilmine.data.loading import read_batches
from veilmine.data.schema.document import Field, Schema
from veilmine.data.sums import Source
from veilmine.errors import InputError, warn
from veilmine.io.names import find_name, listing
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource
from veilmine.privacy.dp.look.allowance import SCHEMA_FACTOR, Allowance
from veilmine.privacy.dp.look.run import Asked, look
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.privacy.dp.release import with_options
from veilmine.spec import takes

MOST_DRAFTED = 100
"""A draft does not list a column of more values, which may be names."""


@takes(SchemaSpec)
def draft_schema(data: Any, spec: SchemaSpec) -> dict[str, Any]:
    """A Frictionless Table Schema for `data`: common values, and round bounds and cuts.

    With `epsilon` it is found under noise, and private runs take it as it is. Without, it is a
    draft, which they refuse. Baskets get one field, whose values are the items.

    Args:
        data: A table or baskets.
    """
    options = spec.part(ReadOptions)
    if spec.budget is None:
        return _draft(data, options, spec.person).to_document()
    asked = Asked(
        for_schema=True,
        options=options,
        bins=spec.keywords().get("bins"),
        max_rows=spec.max_rows or 1,
    )
    with private_sums(data, options, spec, "schema") as sums:
        fields = look(sums, asked, Allowance(SCHEMA_FACTOR)).fields
    assert sums.spending is not None
    sums.spending.pay()
    privacy = with_options(sums.spending.privacy(), options)
    return Schema((*fields,), ("", *options.missing), privacy=privacy).to_document()


def _draft(data: Any, options: ReadOptions, person: str | None) -> Schema:
    """The look with no noise, of the rows as an exact run reads them."""
    reading, book = options, TableSource(data, options).code_book()
    book = {
        name: tuple(each for each in own if each not in options.missing)
        for name, own in book.items()
    }
    if person is not None:
        columns = [*options.columns, person] if options.columns else ()
        kept = [name for name in options.drop if not find_name(name, [person])]
        reading = replace(options, columns=columns, drop=kept)
    batches = list(read_batches(data, reading))
    if baskets := not isinstance(batches[0], pa.RecordBatch):
        if person is not None:
            raise InputError("Without `--epsilon`, `--person` is for tables. Leave it out.")
        batches = [pa.RecordBatch.from_arrays([each], names=["items"]) for each in batches]
    plain = ReadOptions(baskets=baskets, categorical=options.categorical, cuts=options.cuts)
    asked = Asked(for_schema=True, options=plain, bins=options.bins, code_book=book)
    sums = LocalSums.of(Source(batches, replace(plain, decimal="."), person), None)
    fields = list(look(sums, asked, Allowance()).fields)
    if baskets:
        fields = [replace(fields[0], name=options.item or "item")]
    elif unlisted := [each.name for each in fields if _may_name_people(each, book)]:
        warn(f"Not listed, as they may be names or ids: the values of {listing(unlisted)}.")
        fields = [Field(each.name) if each.name in unlisted else each for each in fields]
    warn(
        "This draft was read from the rows without noise, so `--epsilon` refuses it. For a schema "
        "that private runs take, add `--epsilon` here."
    )
    return Schema((*fields,), ("", *options.missing), draft=True)


def _may_name_people(field: Field, code_book: dict[str, tuple[str, ...]]) -> bool:
    if field.enum is None or find_name(field.name, list(code_book)):
        return False
    named = IDENTIFIER_NAME.search(field.name) or PERSONAL_NAME.search(field.name)
    return bool(named) or len(field.enum) > MOST_DRAFTED or OTHER in field.enum

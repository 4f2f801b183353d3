"""`declare`: a `Reader` by what is public: options, schema, extension, column types and header."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from veilmine.data.domain import MAX_COLUMNS
from veilmine.data.schema.document import Field, read_schema
from veilmine.data.schema.domain import with_missing, with_selection
from veilmine.errors import InputError
from veilmine.io.layout.held import HeldReader
from veilmine.io.layout.layout import ColumnKind, ColumnLayout
from veilmine.io.layout.reader import Reader
from veilmine.io.locations.paths import paths_of
from veilmine.io.names import find_name, name_key
from veilmine.io.options import ReadOptions
from veilmine.io.readers import frames
from veilmine.io.readers.jsonl import JsonFile
from veilmine.io.source import TableSource, table_file


def declare(data: Any, options: ReadOptions, person: str | None = None) -> Reader:
    """The reader of a private run. A row whose cells are all empty is nobody's, and is skipped."""
    if isinstance(data, HeldReader):
        unread = [*options.drop, *filter(None, [person, options.row_weight])]
        return data.narrowed([name for name in options.columns if not find_name(name, unread)])
    options = replace(with_missing(options), skip_empty_rows=True)
    fields = read_schema(options.schema).fields
    others = [field for field in fields if not (person and find_name(field.name, [person]))]
    listed = [field for field in others if field.enum is not None]
    count = len(fields) + (person is not None and bool(fields))
    baskets = holds_baskets(TableSource(data, options), [field.name for field in listed], count)
    named = [field for field in listed if find_name(field.name, [options.item or "item", "items"])]
    of_items = (named or listed * (len(others) == 1)) if baskets else []
    return Reader(
        TableSource(data, options if baskets else with_selection(options)),
        baskets=baskets,
        person=person,
        stated=list(map(stated_column, fields)),
        items=of_items[0].enum if of_items else None,
        most_columns=MAX_COLUMNS,
    )


def stated_column(field: Field) -> ColumnLayout:
    """What a schema says of how a column is read. Its own marks and format are applied later."""
    kind, scale, latest = {"year": "integer"}.get(field.type, field.type), field.scale, None
    if scale and scale.calendar and field.maximum is not None:
        latest = int(scale.text(field.maximum)[:4])
    listed = (*(field.enum or ()), *field.text_values, *dict(field.labels))
    return ColumnLayout(
        field.name,
        cast(ColumnKind, kind) if field.numeric else None,
        order=scale.order if scale else None,
        latest_year=latest,
        labels=tuple(label for label in listed if re.search(r"\d\W+\w", label)),
        as_written=field.spelling.has_marks or field.spelling.format is not None,
    )


def holds_baskets(source: TableSource, listed: Sequence[str], fields: int) -> bool:
    """Whether the data is baskets. No row is looked at.

    A table would have `fields` columns. The schema lists the values of those named in `listed`.
    """
    data, options = source.data, source.options
    if options.item is not None or options.baskets is not None:
        return options.baskets is not False
    of_items = any(name_key(name) in ("item", "items") for name in listed)
    if fields and not of_items and not fields == len(listed) == 1:
        return False
    if fields == 1 and (frames.is_pandas(data) or frames.is_pandas(data, "Series")):
        types = source.declared_types()
        if all(re.search("bool|object|str|category|list", kind) for kind in types.values()):
            lone = of_items and list(types.values()) == ["object"]
            return lone or find_name(listed[0], list(types)) is None
    files = [table_file(path, options) for path in (paths_of(data) or ())[:1]]
    if (
        frames.is_frame(data)
        or isinstance(data, Mapping)
        or any(not isinstance(f, JsonFile) for f in files)
    ):
        return source.typed_as_baskets()
    if fields != 1 or of_items or options.columns:
        return fields == 1 and of_items
    raise InputError(
        f"The schema's one field, {listed[0]!r}, could be a column or the items of baskets, and a "
        "private run does not look at rows to tell. For baskets add `--baskets`. For "
        f"a table add `--columns {listed[0]!r}`."
    )

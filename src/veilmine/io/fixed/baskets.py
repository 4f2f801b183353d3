"""`fixed_baskets`: baskets as lists of names, from any source, by the fixed grammar."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, flags_of
from veilmine.io.cells import is_list, text_array
from veilmine.io.fixed import records as grammar
from veilmine.io.fixed.basket_lines import BasketLines
from veilmine.io.fixed.items import Pairs, PublicItems
from veilmine.io.fixed.parts import (
    Units,
    is_dict_of_columns,
    is_list_of_rows,
    parts_of,
    text_of_file,
)
from veilmine.io.fixed.tables import fixed_batches
from veilmine.io.fixed.values import (
    cleaned,
    column_of,
    holds_objects,
    id_texts,
    json_value,
    text_of,
)
from veilmine.io.locations.formats import format_of
from veilmine.io.names import ColumnPicker, chosen_names, name_key
from veilmine.io.options import ReadOptions
from veilmine.io.readers import basket_arrays as arrays
from veilmine.io.readers import frames
from veilmine.io.readers.files import TableFile, TypedFile
from veilmine.io.readers.jsonl import AS_ITEMS, JsonFile
from veilmine.io.source import TableSource

OBJECTS = pa.struct({"list": pa.list_(pa.string()), "cell": pa.string()})
"""A column of Python objects: each is a list of names, or else a single cell."""


def fixed_baskets(
    source: TableSource, items: Sequence[str] | None = None
) -> Iterator[pa.ListArray]:
    """Batches of baskets, maybe none: list<string>, trimmed, each name once, in no set order.

    Public `items` help to tell a line's separator and one-hot columns. Other names are kept too.
    """
    options, public = source.options, PublicItems(items)
    if options.basket_id is not None and options.item is not None:
        yield from _read_long(source, options.basket_id, options.item)
        return
    for part in parts_of(source, _is_batch):
        if arrays.is_one_hot_frame(part):
            yield from arrays.from_one_hot_frame(part, options)
            continue
        for pairs, count in _read_part(part, public, options):
            if count:
                yield arrays.from_items(pairs.owners, pairs.texts, count, options.missing)


def _is_batch(element: Any) -> bool:
    """Whether an element holds several baskets: a list of them, or columns of flags or lists."""
    if not is_dict_of_columns(element):
        return is_list_of_rows(element)
    return all(
        len(cells) and all(isinstance(cell, bool | np.bool_ | list | tuple | set) for cell in cells)
        for cells in element.values()
    )


def _read_long(source: TableSource, basket_id: str, item: str) -> Iterator[pa.ListArray]:
    if name_key(item) == name_key(basket_id):
        raise InputError("`--basket-id` and `--item` must name different columns.")
    owned = (
        pa.RecordBatch.from_arrays([id_texts(batch[0]), batch[1]], names=[basket_id, item])
        for batch in fixed_batches(source, [basket_id, item])
    )
    batches = filter(len, (batch.filter(batch[0].is_valid()) for batch in owned))
    if (first := next(batches, None)) is not None:
        yield from arrays.from_long_table(chain([first], batches))


def _read_part(part: Any, items: PublicItems, options: ReadOptions) -> Iterator[tuple[Pairs, int]]:
    """Runs of baskets, each as its items and its length."""
    batches: Iterable[pa.RecordBatch] = ()
    if isinstance(part, Units):
        yield of_objects(part.objects, items, options)
    elif isinstance(part, JsonFile):
        for text in text_of_file(part, options):
            yield _of_json(text.split("\n"), items, options)
    elif isinstance(part, TypedFile):
        batches = part.read(ColumnPicker(options), lambda batch: batch)
    elif not isinstance(part, TableFile):
        batches = frames.frame_batches(part, ColumnPicker(options), column_or_objects)
    elif named := options.columns or options.drop:
        source = TableSource(part, replace(options, skip_empty_rows=True))
        batches = fixed_batches(source, named, lambda names: chosen_names(names, options))
    else:
        yield from _read_lines(part, items, options)
    for batch in batches:
        yield of_columns(batch, items, options.missing), len(batch)


def _read_lines(
    file: TableFile, items: PublicItems, options: ReadOptions
) -> Iterator[tuple[Pairs, int]]:
    separator = file.separator or options.separator
    lines = BasketLines(items, separator, options.missing, spaced=format_of(file.path) == "dat")
    for rows in grammar.records(text_of_file(file, options), separator or grammar.SEPARATORS):
        # Standard input has no extension to tell JSON Lines by.
        is_json = pc.starts_with(rows, '{"')
        yield _of_json(rows.filter(is_json).to_pylist(), items, options)
        yield lines.read(rows.filter(pc.invert(is_json)))


def _of_json(lines: Iterable[str], items: PublicItems, options: ReadOptions) -> tuple[Pairs, int]:
    values = (json_value(line, AS_ITEMS) for line in lines)
    return of_objects([each for each in values if isinstance(each, list | dict)], items, options)


def _names_in(value: Any) -> list[str] | None:
    """The names in a list, set or the like; None for anything else."""
    if isinstance(value, Mapping) or not frames.is_collection(value):
        return None
    try:
        return list(map(text_of, value))
    except Exception:  # Such as an array of no dimensions.
        return None


def of_objects(
    baskets: Sequence[Any], items: PublicItems, options: ReadOptions
) -> tuple[Pairs, int]:
    """Each basket is a collection of names, or a dict of named cells. Anything else is empty."""
    wanted, dropped = (set(map(name_key, names)) for names in (options.columns, options.drop))
    lists, cells, columns = [], [], []
    for basket in baskets:
        row = {}
        if isinstance(basket, Mapping):
            row = {text_of(key).strip(): value for key, value in basket.items()}
            if wanted or dropped:
                kept = (wanted or set(map(name_key, row))) - dropped
                row = {key: value for key, value in row.items() if name_key(key) in kept}
        listed = [names for names in map(_names_in, row.values() or [basket]) if names is not None]
        lists.append(list(chain(*listed)))
        cells.append([] if listed else list(map(text_of, row.values())))
        columns += [] if listed else list(row)
    owners, texts = Pairs.of(grammar.list_array(cells))
    single = Pairs(owners, cleaned(texts, options.missing))
    marked = items.of_cells(single, text_array(columns), len(baskets))
    return Pairs.joined([Pairs.of(grammar.list_array(lists)), marked]), len(baskets)


def column_or_objects(values: Any) -> pa.Array:
    if not holds_objects(values) or frames.is_pandas(values, "Categorical"):
        return column_of(values)
    found = [(_names_in(value), value) for value in values]
    is_listed = np.array([names is not None for names, _ in found])
    lists = grammar.list_array([names or [] for names, _ in found])
    cells = text_array([text_of(value) if names is None else "" for names, value in found])
    places = arrow_numbers(np.arange(len(found)), valid=is_listed)
    return pa.StructArray.from_arrays([lists.take(places), cells], fields=list(OBJECTS))


def of_columns(batch: pa.RecordBatch, items: PublicItems, missing: Sequence[str]) -> Pairs:
    """A row's items: those of its lists if it has any, and otherwise those of its cells."""
    lists, cells, names = [], [], []
    listed = np.zeros(len(batch), np.bool_)
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        for part in column.flatten() if column.type == OBJECTS else [column]:
            if is_list(part.type) and not pa.types.is_nested(part.type.value_type):
                owners, texts = Pairs.of(part)
                lists.append(Pairs(owners, cleaned(texts, missing)))
                listed |= flags_of(part.is_valid()) | (column.type != OBJECTS)
            elif pa.types.is_nested(part.type):
                raise InputError(
                    f"Column {name!r} holds nested values. Leave it out with `--drop`."
                )
            else:
                texts = cleaned(part, missing)
                filled = flags_of(texts if pa.types.is_boolean(texts.type) else texts.is_valid())
                cells.append(Pairs(np.arange(len(batch)), texts).only(filled))
                names.append(name)
    single = Pairs.joined(cells)
    places = np.repeat(np.arange(len(cells)), [len(each.owners) for each in cells])
    marked = items.of_cells(single, text_array(names).take(arrow_numbers(places)), len(batch))
    return Pairs.joined([*lists, marked.only(~listed[marked.owners])])

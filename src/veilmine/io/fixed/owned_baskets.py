"""`owned_baskets`: baskets with the person whose each is, by the fixed grammar."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import text_array
from veilmine.io.fixed.baskets import OBJECTS, column_or_objects, of_columns, of_objects
from veilmine.io.fixed.items import PublicItems
from veilmine.io.fixed.parts import Units, is_list_of_rows, parts_of, text_of_file
from veilmine.io.fixed.tables import Choose, Expected, fixed_batches
from veilmine.io.fixed.values import (
    cleaned,
    id_texts,
    json_value,
    text_of,
)
from veilmine.io.names import chosen_names, name_key
from veilmine.io.options import ReadOptions
from veilmine.io.readers import basket_arrays as arrays
from veilmine.io.readers import frames
from veilmine.io.readers.files import TableFile, TypedFile
from veilmine.io.readers.jsonl import AS_ITEMS, JsonFile
from veilmine.io.source import TableSource


def owned_baskets(
    source: TableSource, items: Sequence[str] | None, person: str
) -> Iterator[tuple[pa.Array, pa.ListArray]]:
    """Batches of baskets as in `fixed_baskets`, each after its persons' ids, which may be null.

    The `person` column is never an item. In a long table, two persons never share a basket.
    """
    options, public = source.options, PublicItems(items)
    if options.basket_id is not None and options.item is not None:
        yield from _read_owned_long(source, person, options.basket_id, options.item)
        return

    def others(names: Sequence[str]) -> list[str]:
        return [name for name in names if name_key(name) != name_key(person)]

    options = replace(options, columns=others(options.columns), drop=others(options.drop))

    def choose(names: Sequence[str]) -> list[str]:
        return [*chosen_names(others(names), options), person]

    for part in parts_of(source, is_list_of_rows):
        if isinstance(part, Units):
            yield _of_owned_objects(part.objects, public, options, person)
        elif isinstance(part, JsonFile):
            for text in text_of_file(part, options):
                rows = (json_value(line, AS_ITEMS) for line in text.split("\n"))
                values = [row for row in rows if isinstance(row, dict)]
                yield _of_owned_objects(values, public, options, person)
        else:
            for batch in _chosen_columns(part, options, [*options.columns, person], choose):
                ids, last = batch.columns[-1], batch.num_columns - 1
                if ids.type == OBJECTS:
                    ids = ids.field("cell")
                pairs = of_columns(batch.select(range(last)), public, options.missing)
                baskets = arrays.from_items(pairs.owners, pairs.texts, len(batch), options.missing)
                yield id_texts(cleaned(ids, options.missing)), baskets


def _chosen_columns(
    part: Any, options: ReadOptions, expected: Sequence[str], choose: Choose
) -> Iterable[pa.RecordBatch]:
    if isinstance(part, TypedFile):
        return part.read(Expected(expected, choose), lambda batch: batch)
    if isinstance(part, TableFile):
        source = TableSource(part, replace(options, skip_empty_rows=True))
        return fixed_batches(source, expected, choose)
    return frames.frame_batches(part, Expected(expected, choose), column_or_objects)


def _of_owned_objects(
    baskets: Sequence[Any], items: PublicItems, options: ReadOptions, person: str
) -> tuple[pa.Array, pa.ListArray]:
    """A basket without the `person` key, such as a plain list, is nobody's."""
    ids = []
    for basket in baskets:
        cells = basket.items() if isinstance(basket, Mapping) else ()
        own = [value for key, value in cells if name_key(text_of(key)) == name_key(person)]
        ids.append(text_of(own[0]) if own else "")
    pairs, count = of_objects(baskets, items, replace(options, drop=[*options.drop, person]))
    lists = arrays.from_items(pairs.owners, pairs.texts, count, options.missing)
    return id_texts(cleaned(text_array(ids), options.missing)), lists


def _read_owned_long(
    source: TableSource, person: str, basket_id: str, item: str
) -> Iterator[tuple[pa.Array, pa.ListArray]]:
    if name_key(item) in (name_key(basket_id), name_key(person)):
        raise InputError("`--item` must name another column than `--basket-id` and `--person`.")
    names = (
        [basket_id, item] if name_key(person) == name_key(basket_id) else [basket_id, item, person]
    )
    columns: list[list[pa.Array]] = [[text_array([])] for _ in range(3)]
    for batch in fixed_batches(source, names):
        own = id_texts(batch[0]), arrays.item_texts(batch[1]), id_texts(batch[2 % len(names)])
        for column, cells in zip(columns, own, strict=True):
            column.append(cells.filter(own[0].is_valid()))
    ids, texts, persons = map(pa.concat_arrays, columns)
    codes = [numbers_of(each.dictionary_encode().indices, null=-1) + 1 for each in (ids, persons)]
    keys = codes[0].astype(np.int64) * (len(ids) + 1) + codes[1]
    _, first, baskets = np.unique(keys, return_index=True, return_inverse=True)
    yield persons.take(arrow_numbers(first)), arrays.from_items(baskets, texts, len(first), ())

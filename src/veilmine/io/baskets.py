"""Reading baskets, whatever their layout, as lists of item names."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine.errors import InputError
from veilmine.io.basket_arrays import from_holders, from_lists, from_long_table, from_wide_batch
from veilmine.io.cells import is_list
from veilmine.io.csv.basket_lines import line_baskets
from veilmine.io.csv.blocks import Block, text_blocks
from veilmine.io.formats import format_of
from veilmine.io.names import chosen_names, distinct_names, name_key
from veilmine.io.options import ReadOptions
from veilmine.io.paths import (
    Partition,
    check_readable,
    first_element,
    is_path,
    is_stream,
    paths_of,
    source_name,
)
from veilmine.io.readers.frames import IN_MEMORY, is_collection, is_frame, is_pandas
from veilmine.io.readers.jsonl import json_chunks, json_values
from veilmine.io.source import in_chunks, is_row, open_text, read_nested, read_table


def holds_baskets(data: Any, options: ReadOptions) -> bool:
    """Whether to read `data` with `read_baskets`. An iterator must come through `peekable`."""
    if options.item is not None or options.baskets is not None:
        return options.baskets is not False
    if is_path(data) or isinstance(data, Partition):
        path = data.path if isinstance(data, Partition) else os.fspath(data)
        return _is_file_of_lists(path, options)
    if is_frame(data):
        return _is_basket_frame(data, options)
    if isinstance(data, Mapping) or not is_collection(data):
        return False
    first = first_element(data)
    if is_row(first):
        return not isinstance(first, Mapping) and not hasattr(first, "_fields")
    return not isinstance(first, Iterator) and holds_baskets(first, options)


def read_baskets(data: Any, options: ReadOptions) -> Iterator[pa.ListArray]:
    """Batches of baskets: list<string>, trimmed, each item once. A basket may be empty."""
    paths = paths_of(data) or []
    for path in paths:
        check_readable(path)
    found = False
    for baskets in filter(len, _baskets(data, options)):
        found = True
        yield baskets
    if not found and not isinstance(data, Partition):
        name = ", ".join(map(source_name, paths)) or IN_MEMORY
        raise InputError(f"There are no baskets: {name} is empty.")


def _is_file_of_lists(path: str, options: ReadOptions) -> bool:
    """Parquet or JSON Lines whose only column holds lists, as sampled baskets are saved."""
    if format_of(path) not in ("parquet", "jsonl") or is_stream(path):
        return False
    if format_of(path) == "parquet":
        from veilmine.io.readers.parquet import column_types

        kinds = column_types(path)
        return len(kinds) == 1 and is_list(kinds[0])
    for block in text_blocks(path, options.encoding):
        for _, row in json_values(block, path, list if _is_arrays(block) else dict):
            return isinstance(row, list) or list(map(type, row.values())) == [list]
    return False


def _is_arrays(block: Block) -> bool:
    return re.match(r"\s*\[(?!\s*[{\n])", block.text) is not None


def _is_basket_frame(frame: Any, options: ReadOptions) -> bool:
    """All columns are boolean, or the only one holds lists."""
    kinds: list[Any]
    if is_pandas(frame, "Series"):
        frame = frame.to_frame()
    if is_pandas(frame):
        names, kinds = list(frame.columns), [kind.kind for kind in frame.dtypes]
        if kinds == ["O"] and len(frame):
            return is_collection(frame.iloc[0, 0])
    elif isinstance(frame, np.ndarray):
        return frame.ndim == 2 and frame.dtype.kind == "b"
    elif hasattr(frame, "collect_schema"):
        schema = frame.collect_schema()
        names, kinds = schema.names(), [str(kind).split("(")[0] for kind in schema.dtypes()]
    elif isinstance(getattr(frame, "schema", None), pa.Schema):
        names = frame.schema.names
        kinds = ["List" if is_list(kind) else str(kind) for kind in frame.schema.types]
    else:
        return isinstance(frame, pa.Array | pa.ChunkedArray) and is_list(frame.type)
    if not names:
        return False
    by_name = dict(zip(distinct_names(names), kinds, strict=True))
    kinds = [by_name[name] for name in chosen_names(list(by_name), options)]
    return kinds == ["List"] or set(kinds) <= {"b", "bool", "Boolean"}


def _baskets(data: Any, options: ReadOptions) -> Iterator[pa.ListArray]:
    if options.basket_id is not None and options.item is not None:
        yield from _long_baskets(data, options, options.basket_id, options.item)
    elif paths := paths_of(data):
        for path in paths:
            yield from _file_baskets(path, options)
    elif is_pandas(data) and data.size and all(k == "bool" or _is_sparse(k) for k in data.dtypes):
        yield from _one_hot_baskets(data, options)
    elif is_frame(data) or isinstance(data, Partition | Mapping) or not is_collection(data):
        yield from _wide_baskets(data, options)
    else:
        parts = iter(data)
        for first in parts:
            if not is_row(first):
                yield from _baskets(first, options)
            elif isinstance(first, Mapping):
                yield from _wide_baskets(chain([first], parts), options)
            else:
                for chunk in in_chunks(chain([first], parts)):
                    yield from_lists(chunk, options.missing)


def _wide_baskets(data: Any, options: ReadOptions) -> Iterator[pa.ListArray]:
    return (from_wide_batch(batch, options.missing) for batch in read_nested(data, options))


def _long_baskets(
    data: Any, options: ReadOptions, basket_id: str, item: str
) -> Iterator[pa.ListArray]:
    pair = (basket_id, item)
    if name_key(item) == name_key(basket_id):
        raise InputError("--basket-id and --item must name different columns.")
    try:
        yield from from_long_table(
            read_table(data, replace(options, columns=pair, drop=(), categorical=pair))
        )
    except InputError as error:
        raise InputError(str(error).replace("in --columns", "in --basket-id or --item")) from None


def _file_baskets(path: str, options: ReadOptions) -> Iterator[pa.ListArray]:
    if format_of(path) == "parquet":
        yield from _wide_baskets(path, options)
        return
    blocks, kind, options = open_text(path, options)
    if kind != "json":
        yield from line_baskets(blocks, options, source_name(path))
        return
    for block in blocks:
        shape = list if _is_arrays(block) else dict
        for chunk in filter(None, json_chunks([block], source_name(path), shape)):
            if shape is list:
                yield from_lists(chunk, options.missing)
            else:
                keys = dict.fromkeys(key for row in chunk for key in row)
                columns = {key: [row.get(key) for row in chunk] for key in keys}
                yield from _wide_baskets(columns, options)


def _is_sparse(kind: Any) -> bool:
    """Sparse numbers that store the items rather than their absence."""
    gap = str(getattr(kind, "fill_value", None))
    return kind.kind in "biuf" and gap in ("False", "0", "0.0", "nan")


def _one_hot_baskets(frame: Any, options: ReadOptions) -> Iterator[pa.ListArray]:
    """A column at a time, as these frames have thousands and may be too large to be dense."""
    columns = (column.array for _, column in frame.items())
    by_name = dict(zip(distinct_names(frame.columns), columns, strict=True))
    names = chosen_names(list(by_name), options)
    holders = [
        column.sp_index.indices[np.nan_to_num(column.sp_values) != 0]
        if _is_sparse(column.dtype)
        else np.flatnonzero(column)
        for column in map(by_name.__getitem__, names)
    ]
    yield from from_holders(holders, names, len(frame))

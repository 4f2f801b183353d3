"""Baskets as they are written: lines of text, named columns, Python objects or order lines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Ints
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import chosen, clean_column, decoded, is_list, text_array
from veilmine.io.csv import records as grammar
from veilmine.io.csv.rows import Row
from veilmine.io.layout.basket_cells import BasketCells
from veilmine.io.layout.basket_lines import TOP_LINES, Lines, spmf_names
from veilmine.io.layout.scan import OBJECTS, PERIOD, Scanner, Written
from veilmine.io.lists import coded, in_lists, list_array, list_lengths
from veilmine.io.locations.paths import source_name
from veilmine.io.names import name_key
from veilmine.io.readers import frames
from veilmine.io.readers.files import TableFile, TypedFile
from veilmine.io.readers.jsonl import AS_ITEMS, JsonFile, json_value, json_values
from veilmine.io.readers.objects import (
    any_names,
    any_text,
    cell_text,
    is_basket,
    item_names,
    texts_of,
)
from veilmine.io.readers.python_rows import RowStream
from veilmine.io.source import TableSource


def scan_baskets(scanner: Scanner, source: TableSource, items: pa.Array) -> Iterator[Written]:
    """The baskets of a source that has one a row."""
    options, roles = scanner.options, scanner.picker.roles
    for part in source.parts(private=scanner.private):
        found: Iterator[Written]
        scanner.picker.names = []  # Each part may have columns for other items.
        is_text = isinstance(part, TableFile) and not isinstance(part, TypedFile)
        if isinstance(part, RowStream):
            found = map(partial(_of_objects, scanner, items), part.chunks())
        elif isinstance(part, JsonFile):
            blocks = scanner.text_of(part)[1]
            values = json_values(part, blocks, AS_ITEMS, list | dict, private=scanner.private)
            found = (
                _of_objects(scanner, items, [v for v in run if v is not None]) for run in values
            )
        elif is_text and not (options.columns or options.drop or roles):
            found = _of_lines(scanner, items, part)
        elif frames.is_one_hot(part) and not roles:
            found = map(Written.of, frames.one_hot_baskets(part, scanner.pick_in(part)))
        else:
            found = (
                each._replace(units=_of_columns(each.units, scanner, items))
                for each in scanner.rows_in(part, _column_or_objects)
            )
        start = 0
        for written in found:
            yield written._replace(part=part, start=start)
            start += len(written.kinds)


def _of_lines(scanner: Scanner, items: pa.Array, file: TableFile) -> Iterator[Written]:
    name, private = source_name(file.path), scanner.private
    head, blocks, options = scanner.text_of(file)
    labels, start, top = spmf_names(head, private=private), 0, text_array([])
    if not private and options.separator is None and head.data[:6].lower() == b"items\n":
        options = replace(options, separator=",")  # As `veilmine sample` writes baskets.
    marks = options.separator or grammar.SEPARATORS
    for records in grammar.whole_records(blocks, marks, name, private=private):
        if file.separator is None:
            # Any line could be a basket. An exact run lets an item have one line break.
            grammar.refuse_swallowed_rows(records, name, lambda line: private or '"' not in line)
        texts = scanner.basket_lines(records, head, name)
        # Standard input has no extension to tell JSON Lines by.
        if (is_json := flags_of(pc.starts_with(texts, '{"'))).any():
            values = (json_value(line, AS_ITEMS) for line in chosen(texts, is_json).to_pylist())
            yield _of_objects(scanner, items, [each for each in values if each is not None])
        texts = Lines.without_remarks(chosen(texts, ~is_json), items)
        top = pa.concat_arrays([top, texts[: TOP_LINES - len(top)]])
        yield Written.of(Lines(texts, start, top, labels, items, options, name))
        start += len(texts)


def _of_objects(scanner: Scanner, items: pa.Array, baskets: Sequence[Any]) -> Written:
    """Each basket is a collection of names, or a dict of named cells. Anything else is empty."""
    options, roles = scanner.options, scanner.picker.roles
    text, names_in = (any_text, any_names) if scanner.private else (cell_text, item_names)
    wanted, dropped = set(map(name_key, options.columns)), set(map(name_key, options.drop))
    dropped |= set(map(name_key, roles.values()))
    rows: list[list[str]] = []
    keys: list[list[str] | None] = []
    beside: dict[str, list[str]] = {role: [] for role in roles}
    kinds = np.zeros(len(baskets), np.int64)
    for at, basket in enumerate(baskets):
        row = {}
        if isinstance(basket, Mapping):
            row = {name_key(text(key)): (text(key), value) for key, value in basket.items()}
        elif roles and not scanner.private:
            raise InputError(
                f"Lists of items have no column for {next(iter(roles))}. Give a frame."
            )
        for role, name in roles.items():
            beside[role].append(text(row.get(name_key(name), ("", None))[1]))
        if not isinstance(basket, Mapping):
            rows.append(names_in(basket))
            keys.append(None)
            continue
        cells = [cell for key, cell in row.items() if key in (wanted or row) and key not in dropped]
        lists = [names_in(value) for _, value in cells if is_basket(value)]
        rows.append(
            [name for each in lists for name in each] if lists else [text(v) for _, v in cells]
        )
        kinds[at] = Row.WIDER if 0 < len(lists) < len(row) - len(roles) else Row.DATA
        keys.append(None if lists else [name for name, _ in cells])
    found = BasketCells.of(list_array(rows), options.missing, items)
    found = replace(found, sealed=np.array([each is None for each in keys], np.bool_))
    if not found.sealed.all():
        named = list_array([each or [""] * len(row) for each, row in zip(keys, rows, strict=True)])
        codes, names = coded(named.values, ())
        codes = codes[numbers_of(named.offsets)[found.owners] + found.places]
        found = replace(found, keys=codes, names=pa.concat_arrays([names, text_array([""])]))
    cleaned = {role: clean_column(text_array(own), options.missing) for role, own in beside.items()}
    if PERIOD in cleaned:
        cleaned[PERIOD] = scanner.seconds(cleaned[PERIOD])
    return Written(found, kinds, cleaned)


def _column_or_objects(values: Any) -> pa.Array:
    if not frames.holds_objects(values) or frames.is_pandas(values, "Categorical"):
        return frames.by_declared_type(values)
    listed = np.array(list(map(is_basket, values)), np.bool_)
    if not listed.any():
        return frames.by_declared_type(values)
    lists = list_array([any_names(each) if is_basket(each) else [] for each in values])
    cells = text_array(["" if is_basket(each) else any_text(each) for each in values])
    places = arrow_numbers(np.arange(len(listed)), valid=listed)
    return pa.StructArray.from_arrays([lists.take(places), cells], fields=list(OBJECTS))


def _of_columns(batch: pa.RecordBatch, scanner: Scanner, items: pa.Array) -> BasketCells:
    """A row's cells: those of its lists if it has any, and otherwise its named ones."""
    sealed, missing = np.zeros(len(batch), np.bool_), scanner.options.missing
    runs: list[tuple[Ints, Ints, Ints, Ints]] = []
    texts = [text_array([])]
    nested = [field.name for field in batch.schema if pa.types.is_nested(field.type)]
    if len(nested) > 1 and not scanner.private:
        raise InputError("Several columns could hold the baskets. Choose one with `--columns`.")
    size = 0
    for place, (name, column) in enumerate(zip(batch.schema.names, batch.columns, strict=True)):
        for part in column.flatten() if column.type == OBJECTS else [column]:
            if is_list(part.type) and not pa.types.is_nested(part.type.value_type):
                lists = BasketCells.of(_as_text(part, scanner), missing, items)
                owners, places, codes, own = lists.owners, lists.places, lists.codes, lists.texts
                sealed |= flags_of(part.is_valid()) | (column.type != OBJECTS)
                keys = np.full(len(owners), -1)
            elif pa.types.is_nested(part.type):
                raise InputError(
                    f"Column {name!r} holds objects, not lists of single values. Leave it out with "
                    "`--drop`."
                )
            else:
                codes, own = coded(part, missing)
                owners = np.flatnonzero(flags_of(part) if part.type == pa.bool_() else codes >= 0)
                codes, places = codes[owners], np.full(len(owners), place)
                keys = places
            runs.append((owners, places, codes + size, keys))
            texts.append(own)
            size += len(own)
    owners, places, codes, keys = map(np.concatenate, zip(*runs, strict=True))
    merged, distinct = coded(pa.concat_arrays(texts), ())
    widths = np.where(sealed, np.bincount(owners[keys < 0], None, len(batch)), batch.num_columns)
    names = text_array([*batch.schema.names, ""])
    cells = BasketCells(owners, places, merged[codes], distinct, widths, sealed, items, keys, names)
    return cells.only((keys < 0) | ~sealed[owners]) if sealed.any() else cells


def _as_text(lists: pa.Array, scanner: Scanner) -> pa.Array:
    values = lists.flatten()
    try:
        texts = texts_of(decoded(values) if scanner.private else values)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"Items of type {values.type} are not text.") from None
    return in_lists(texts, list_lengths(lists))

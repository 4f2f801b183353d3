"""Baskets from order lines, which hold one item a row."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Ints
from veilmine.io.arrow import arrow_numbers, numbers_of
from veilmine.io.cells import chosen, text_array
from veilmine.io.csv.rows import Row
from veilmine.io.layout.scan import PERIOD, PERSON, Scanner, Written
from veilmine.io.lists import in_batches
from veilmine.io.names import GROUP
from veilmine.io.readers.objects import id_texts, texts_of


def scan_order_lines(scanner: Scanner, rows: Iterable[Written]) -> Iterator[Written]:
    """Baskets in order of first appearance, each with what stands beside its first line.

    A basket's last line may come at any time, so all are held, as integer codes. Two persons never
    share a basket, and a basket's date is its earliest.
    """
    held: dict[str, list[pa.Array]] = {}
    kinds, fields = [], dict[str, pa.Field]()
    for written in rows:
        kept = written.kinds <= Row.RAGGED
        kinds.append(written.kinds[kept].astype(np.int8))
        for role, cells in written.beside.items():
            cells = chosen(cells, kept)
            if role.startswith("`--basket-id`"):
                fields.setdefault(role, pa.field(scanner.picker.beside[role], cells.type))
            held.setdefault(role, []).append(_as_dictionary(cells, role))
    if not held:
        return
    lines = {role: pa.chunked_array(held.pop(role)).combine_chunks() for role in list(held)}
    ids = [lines[role] for role in fields]
    owners = _owners(ids, lines.get(PERSON))
    scanner.check_order_lines(owners, ids[0], lines)
    item, named = lines.pop("`--item`"), owners >= 0
    # Baskets are numbered as they appear, so the greatest number so far rises at each first line.
    first = np.flatnonzero(np.diff(np.maximum.accumulate(owners), prepend=-1))
    names, pairs = [item.dictionary], [(owners, numbers_of(item.indices, null=-1))]
    for role in [role for role in lines if role.startswith(GROUP)]:
        cells, size = lines.pop(role), sum(map(len, names))
        prefix = text_array([scanner.picker.beside[role], "="])
        names.append(pc.binary_join_element_wise(prefix[0], cells.dictionary, prefix[1]))
        codes = numbers_of(cells.indices, null=-1)
        pairs.append((owners, np.where(codes < 0, -1, codes + size)))
    beside = {role: cells.take(arrow_numbers(first)) for role, cells in lines.items()}
    if PERIOD in lines:
        earliest = np.full(len(first), np.nan)
        np.fmin.at(earliest, owners[named], numbers_of(lines[PERIOD])[named])
        beside[PERIOD] = arrow_numbers(earliest)
    baskets, codes = pairs[0] if len(pairs) == 1 else map(np.concatenate, zip(*pairs, strict=True))
    distinct, kept = pa.concat_arrays(names).dictionary_encode(), (baskets >= 0) & (codes >= 0)
    codes, start = numbers_of(distinct.indices)[codes[kept]], 0
    first_kinds = np.concatenate(kinds)[first].astype(np.int64)
    for lists in in_batches(baskets[kept], codes, distinct.dictionary, len(first)):
        own = {role: cells.slice(start, len(lists)) for role, cells in beside.items()}
        yield Written(lists, first_kinds[start : start + len(lists)], own, None, start, fields)
        start += len(lists)


def _as_dictionary(cells: pa.Array, role: str) -> pa.Array:
    """Text coded by its distinct values. The dates of a period are numbers already."""
    if role == PERIOD:
        return cells
    as_id = role == PERSON or role.startswith("`--basket-id`")
    return (id_texts(cells) if as_id else texts_of(cells)).dictionary_encode()


def _owners(ids: list[pa.DictionaryArray], persons: pa.DictionaryArray | None) -> Ints:
    """Each line's basket, numbered from 0 as they appear; -1 if a part of its id is empty."""
    owners = numbers_of(ids[0].indices, null=-1)
    for cells in [*ids[1:], *([] if persons is None else [persons])]:
        codes = numbers_of(cells.indices, null=-1).astype(np.int64)
        keys = owners.astype(np.int64) * (len(cells.dictionary) + 1) + codes + 1
        valid = (owners >= 0) & ((codes >= 0) | (cells is persons))
        owners = numbers_of(arrow_numbers(keys, valid=valid).dictionary_encode().indices, null=-1)
    return owners

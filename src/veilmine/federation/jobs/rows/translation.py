"""Cells under the names that the sites agree on.

Each is translated by itself and by the owner's `LocalNames` alone, so private runs may too.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from veilmine.data.values import texts_of
from veilmine.federation.store.local_names import LocalNames
from veilmine.io.cells import text_array
from veilmine.io.csv.records import lengths_of
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.basket_arrays import from_items


class Agreed(NamedTuple):
    """Files or batches that have the agreed names, and the options to read them by."""

    data: Any
    options: ReadOptions


def agreed_batch(batch: pa.RecordBatch, names: LocalNames) -> pa.RecordBatch:
    """Return the batch renamed and recoded, without columns whose names others have taken."""
    columns = {}
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        if find_name(name, list(names.rename)) or names.local(name) == name:
            columns[names.agreed(name)] = _replaced(cells, names.values_of(name))
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def agreed_baskets(baskets: pa.ListArray, names: LocalNames) -> pa.RecordBatch:
    owners, items = np.repeat(np.arange(len(baskets)), lengths_of(baskets)), baskets.flatten()
    renamed = from_items(owners, _replaced(items, names.rename), len(baskets), ())
    return pa.RecordBatch.from_arrays([renamed], names=["items"])


def _replaced(cells: pa.Array, spellings: dict[str, str]) -> pa.Array:
    if not spellings:
        return cells
    coded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    texts = [text or "" for text in texts_of(coded.dictionary).to_pylist()]
    return text_array([spellings.get(text, text) for text in texts]).take(coded.indices)

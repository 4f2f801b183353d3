"""Reading cells as a schema spells them. Each is judged by itself, so private runs may too."""

from typing import Any

import numpy as np
import pyarrow as pa

from veilmine.data.schema.document import Field, Schema
from veilmine.data.schema.spelling import PLAIN, with_joined_accents
from veilmine.data.values import numbers_in
from veilmine.io.cells import as_dictionary, clean_column, text_array
from veilmine.io.readers.objects import texts_of


def respelled(batch: pa.RecordBatch, schema: Schema) -> pa.RecordBatch:
    """The batch with missing values as null, and other cells as the schema knows them."""
    if not schema.fields:
        return batch
    columns, shared = [], schema.shared_missing
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        field = schema.field(name) or Field(name)
        if own := [token for token in schema.missing_of(field) if token and token not in shared]:
            cells = clean_column(cells, own)
        columns.append(_respell_column(cells, field) if _is_respelled(field) else cells)
    return pa.RecordBatch.from_arrays(columns, names=batch.schema.names)


def spellings_of(schema: Schema) -> dict[str, Any] | None:
    """The part of a schema that a model needs to read further rows alike, if it needs any."""
    fields = tuple(
        field
        for field in schema.fields
        if field.spelling != PLAIN or field.labels or field.type == "boolean"
    )
    return Schema(fields, schema.missing_values, partial=True).to_document() if fields else None


def _is_respelled(field: Field) -> bool:
    accents = not all(map(str.isascii, (*(field.enum or ()), *field.text_values)))
    own = field.spelling.has_marks or field.spelling.format or field.labels
    return bool(accents or own or field.type == "boolean")


def _respell_column(cells: pa.Array, field: Field) -> pa.Array:
    coded = as_dictionary(cells)
    values, spelling, scale = coded.dictionary, field.spelling, field.scale
    written = pa.types.is_string(values.type)
    if scale and pa.types.is_temporal(values.type):
        return cells
    texts = [with_joined_accents(text or "") for text in texts_of(values).to_pylist()]
    if field.type == "boolean":
        texts = _booleans(texts, field, typed=pa.types.is_boolean(values.type))
    elif scale and spelling.format:
        texts = [spelling.date_text(text, scale) for text in texts]
        seconds = scale.read(text_array(texts)).tolist()
        pairs = zip(texts, seconds, strict=True)
        texts = [text if np.isnan(at) else scale.text(scale.floor(at)) for text, at in pairs]
    elif spelling.has_marks and not (written or field.labels):
        return cells
    elif spelling.has_marks and written:
        read, kept = spelling.number_reader(), set(field.text_values)
        texts = [text if text in kept else read(text) or _unread(text) for text in texts]
    if field.labels:
        texts = _labelled(texts, field)
    # Entries that now read the same become one.
    merged = text_array(texts).dictionary_encode()
    return pa.DictionaryArray.from_arrays(merged.indices.take(coded.indices), merged.dictionary)


def _unread(text: str) -> str:
    """A cell that breaks its field's marks, quoted if it would pass for a number under others."""
    return f"'{text}'" if any(map(str.isdigit, text)) else text


def _booleans(texts: list[str], field: Field, *, typed: bool) -> list[str]:
    true, false = field.truths
    if typed:
        return [true if text == "True" else false for text in texts]
    meanings = dict.fromkeys(field.spelling.true_values, true)
    meanings |= dict.fromkeys(field.spelling.false_values, false)
    # A frame's column of mixed objects, and JSON's own true and false, come as text.
    meanings = {"true": true, "True": true, "false": false, "False": false} | meanings
    return [meanings.get(text) or meanings.get(text.removesuffix(".0"), text) for text in texts]


def _labelled(texts: list[str], field: Field) -> list[str]:
    """Each text's label. Failing its spelling, a number is known by its value."""
    labels = dict(field.labels)
    listed = {*(field.enum or ())} - {*labels.values()}
    known = zip(numbers_in(text_array(list(labels))).tolist(), labels.values(), strict=True)
    by_number, numbers = dict(known), numbers_in(text_array(texts)).tolist()
    return [
        text if text in listed else labels.get(text) or by_number.get(number, text)
        for text, number in zip(texts, numbers, strict=True)
    ]

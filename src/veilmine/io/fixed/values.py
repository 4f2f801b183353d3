"""Cells from Python objects and typed columns, each converted by itself."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import clean_column, text_array
from veilmine.io.readers import frames
from veilmine.io.readers.jsonl import AS_WRITTEN
from veilmine.io.readers.objects import cell_text

_NOT_TEXT = "\ufffd"


def text_of(value: object) -> str:
    """Any object as text; empty if it is a missing value."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    try:
        return cell_text(value)
    except Exception:  # Such as an integer of 5,000 digits, or an object with no text of its own.
        return _NOT_TEXT


def json_value(line: str, decoder: json.JSONDecoder = AS_WRITTEN) -> Any:
    """The value of a JSON line, with numbers as written; None if the line is broken."""
    try:
        return decoder.decode(line)
    except (ValueError, RecursionError):
        return None


def holds_objects(values: Any) -> bool:
    """Whether a column in memory has no declared type, so that Arrow would infer one."""
    if isinstance(values, pa.Array) or hasattr(getattr(values, "dtype", None), "pyarrow_dtype"):
        return False
    return getattr(getattr(values, "dtype", None), "kind", "O") not in "biufmM"


def column_of(values: Any) -> pa.Array:
    """A column in memory in its declared type, or else as the text of each cell."""
    if frames.is_pandas(values, "Categorical"):
        codes = arrow_numbers(values.codes, valid=values.codes >= 0)
        return column_of(values.categories.array).take(codes)
    if getattr(getattr(values, "dtype", None), "storage", None) == "pyarrow":
        return frames.to_arrow(values)
    if holds_objects(values):
        cells = values if isinstance(values, list) else np.asarray(values, object)
        return text_array([cell if type(cell) is str else text_of(cell) for cell in cells])
    return frames.to_arrow(values)


def cleaned(column: pa.Array, missing: Sequence[str]) -> pa.Array:
    """`clean_column`, with U+FFFD for bytes that are not text."""
    return clean_column(_decoded(column), missing)


def _decoded(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.ExtensionArray):
        return _decoded(column.storage)
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _decoded(column.dictionary))
    if pa.types.is_nested(column.type) or not any(
        kind in str(column.type) for kind in ("string", "binary")
    ):
        return column
    raw = column.cast(pa.large_binary())
    try:
        return raw.cast(pa.large_string())
    except pa.ArrowInvalid:
        return text_array([text_of(cell) for cell in raw.to_pylist()])


def id_texts(column: pa.Array) -> pa.Array:
    """Ids as they are compared: as written, except that `7.0` is `7`."""
    if pa.types.is_floating(column.type):
        column = clean_column(text_array([text_of(cell) for cell in column.to_pylist()]), ())
    return pc.replace_substring_regex(column.cast(pa.string()), r"^(-?\d+)\.0$", r"\1")

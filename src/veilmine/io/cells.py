"""Cleaning cells: trimming text, and turning empty cells, NaN and missing tokens into null."""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmine._runtime.arrays import Flags
from veilmine.errors import InputError
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of

# NUL pads fixed-width exports; the byte-order mark turns up where files were joined.
STRAY = " \t\r\n\0\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
_ALWAYS_MISSING = ("", "NaN", "nan")
_FEW = 1000


def text_array(texts: Sequence[str]) -> pa.Array:
    """A string array, made without `pa.array`, which imports pandas."""
    data = (joined := "".join(texts)).encode(errors="replace")
    encoded = texts if joined.isascii() else [text.encode(errors="replace") for text in texts]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def matches(texts: pa.Array, pattern: str) -> Flags:
    """Which texts hold the regular expression; a null holds none."""
    return flags_of(pc.match_substring_regex(texts, pattern))


def bytes_of(texts: pa.Array) -> bytes:
    """The bytes of all the texts of a string array, one after another."""
    _, offsets, data = (texts := texts.cast(pa.string())).buffers()
    if not len(texts) or data is None:
        return b""
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return bytes(data[ends[0] : ends[-1]])


def has_bytes(texts: pa.Array, *wanted: bytes) -> bool:
    """Whether some text may hold one of these. It is far quicker than a search cell by cell."""
    data = bytes_of(texts)
    # A search for one byte is many times as fast as one for two.
    return any(all(byte in data for byte in each) and each in data for each in wanted)


def chosen(values: pa.Array, flags: Flags) -> pa.Array:
    """The values, or the rows of a batch, that are flagged."""
    return values if flags.all() else values.take(arrow_numbers(np.flatnonzero(flags)))


def as_dictionary(cells: pa.Array) -> pa.DictionaryArray:
    return cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()


def values_of(cells: pa.Array) -> pa.Array:
    """The entries of a dictionary, or else the cells themselves."""
    return cells.dictionary if pa.types.is_dictionary(cells.type) else cells


def by_row(cells: pa.DictionaryArray, meanings: NDArray[Any], empty: float) -> NDArray[Any]:
    """For each cell, the value that `meanings` gives its dictionary entry; `empty` for a null."""
    return np.append(meanings, meanings.dtype.type(empty)).take(
        numbers_of(cells.indices.cast(pa.int32()), null=-1)
    )


def is_list(kind: pa.DataType) -> bool:
    views = pa.ListViewType | pa.LargeListViewType
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | views)


def plain_columns(batch: pa.RecordBatch) -> list[pa.Array]:
    """The columns in types that Arrow computes with. Others are refused by type, never by value."""
    return list(map(_plain_column, batch.columns, batch.schema))


def _plain_column(column: pa.Array, field: pa.Field) -> pa.Array:
    kind = column.type
    # An extension type that no imported library has registered is known only by its name.
    stored = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    extension = getattr(kind, "extension_name", stored)
    if extension in ("pandas.period", "pandas.interval") or pa.types.is_interval(kind):
        raise InputError(
            f"Column {field.name!r} has the type {extension or kind}, which is not read. "
            "Store it as text, or leave it out with `--drop`."
        )
    if isinstance(column, pa.ExtensionArray):
        column, kind = column.storage, kind.storage_type
    if extension == "arrow.uuid":
        return text_array([str(UUID(bytes=each)) if each else "" for each in column.to_pylist()])
    if extension == "arrow.bool8":
        return column.cast(pa.bool_())
    if pa.types.is_run_end_encoded(kind):
        return _plain_column(pc.run_end_decode(column), field)
    if pa.types.is_dictionary(kind) and not _is_text(kind.value_type):
        return _plain_column(column.dictionary, field).take(column.indices)
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    return column.cast(pa.binary()) if pa.types.is_fixed_size_binary(kind) else column


def _is_text(kind: pa.DataType) -> bool:
    strings = (pa.string(), pa.large_string(), pa.string_view())
    return kind in (*strings, pa.binary(), pa.large_binary(), pa.binary_view(), pa.null())


def decoded(column: pa.Array) -> pa.Array:
    """A typed column with U+FFFD for bytes that are not text."""
    column = getattr(column, "storage", column)
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, decoded(column.dictionary))
    if not _is_text(column.type) and not pa.types.is_fixed_size_binary(column.type):
        return column
    raw = column.cast(pa.large_binary())
    try:
        return raw.cast(pa.large_string())
    except pa.ArrowInvalid:
        return text_array([(cell or b"").decode(errors="replace") for cell in raw.to_pylist()])


def clean_batch(batch: pa.RecordBatch, missing: Sequence[str]) -> pa.RecordBatch:
    """The batch with every column cleaned; columns of lists pass as they are."""
    columns = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        try:
            columns.append(clean_column(column, missing))
        except pa.ArrowInvalid:
            raise InputError(
                f"Column {name!r} holds bytes that are not text. Leave it out with `--drop`."
            ) from None
    return pa.RecordBatch.from_arrays(columns, names=batch.schema.names)


def clean_column(column: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Text as trimmed string or dictionary<string>, and null for empty, NaN and `missing`."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        entries = clean_column(column.dictionary, missing)
        if entries.type != pa.string():
            return entries.take(column.indices)
        return with_entries(column, entries)
    if _is_text(kind):
        tokens = [*_ALWAYS_MISSING, *(token.strip(STRAY) for token in missing)]
        return _clean_text(column.cast(pa.string()), tokens)
    if pa.types.is_floating(kind):
        column = column.cast(pa.float32()) if kind == pa.float16() else column
        column = _without(column, pc.is_nan(column))
    for token in () if pa.types.is_nested(kind) else missing:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            column = _without(column, pc.is_in(column, text_array([token]).cast(column.type)))
    return column


def _clean_text(text: pa.Array, missing: list[str]) -> pa.Array:
    """The text trimmed, and null where it is `missing`. For digits, the range of bytes tells."""
    if len(text) > _FEW and len(data := np.frombuffer(bytes_of(text), np.uint8)):
        low, high = chr(data.min()), chr(data.max())
        spelled = any(low <= min(token) and max(token) <= high for token in missing if token)
        if low > " " and high.isascii() and not spelled:
            return _without(text, pc.invert(pc.binary_length(text).cast(pa.bool_())))
    text = pc.utf8_trim(text, STRAY)
    return _without(text, pc.is_in(text, text_array(missing)))


def with_entries(column: pa.DictionaryArray, entries: pa.Array) -> pa.DictionaryArray:
    """The column with its dictionary replaced entry by entry; null entries become null rows."""
    indices = column.indices
    if entries.null_count:
        kept = entries.drop_null()
        indices, entries = pc.index_in(entries, kept).take(indices), kept
    return pa.DictionaryArray.from_arrays(indices, entries, safe=False)


def _without(column: pa.Array, unwanted: pa.BooleanArray) -> pa.Array:
    if not unwanted.true_count:
        return column
    return pc.if_else(unwanted, pa.nulls(len(column), column.type), column)

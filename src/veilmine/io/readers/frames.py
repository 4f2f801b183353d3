"""Turning tables in memory into Arrow batches, a slice at a time."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from veilmine.errors import InputError, as_written
from veilmine.io.cells import is_list, plain_batch, text_array
from veilmine.io.lists import list_array
from veilmine.io.names import ColumnPicker, chosen_names, distinct_names, find_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.objects import cell_text, is_basket, is_collection, item_names

Convert: TypeAlias = Callable[[Any], pa.Array]

IN_MEMORY = "the data"
_BATCH_CELLS = 1 << 22
_RECORDS_AT_ONCE = 1 << 15


def batch_rows(columns: int) -> int:
    """The rows in a batch: enough to hide the cost of a call, and fewer for a wide table."""
    return max(1 << 8, min(1 << 19, _BATCH_CELLS // max(1, columns)))


def is_pandas(data: object, kind: str = "DataFrame") -> bool:
    # Whoever holds a pandas object has imported pandas, and nobody else should pay for that.
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, getattr(pandas, kind))


def is_sparse_matrix(data: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))


def sparse_rows(matrix: Any) -> Any:
    """A SciPy matrix of any format as compressed rows."""
    if matrix.ndim != 2:
        raise InputError(f"A sparse matrix must have two dimensions, not {matrix.ndim}.")
    return matrix.tocsr()


def is_frame(data: object) -> bool:
    """Whether `data` is a whole table rather than a row or a collection of parts."""
    if isinstance(data, np.ndarray) or is_sparse_matrix(data):
        return True
    if isinstance(data, Mapping):
        return bool(data) and all(map(is_collection, data.values()))
    arrow = ("__arrow_c_stream__", "__arrow_c_array__")
    protocols = (*arrow, "collect_schema", "to_frame", "partitions", "scanner")
    return is_pandas(data) or any(hasattr(type(data), name) for name in protocols)


def frame_batches(
    frame: Any, picker: ColumnPicker, convert: Convert | None = None
) -> Iterator[pa.RecordBatch]:
    """The picked columns of anything that `is_frame`, not yet cleaned.

    `convert` stands in for `to_arrow`, for the columns that are not Arrow's already.
    """
    return map(plain_batch, _typed_batches(frame, picker, convert or to_arrow))


def _typed_batches(frame: Any, picker: ColumnPicker, convert: Convert) -> Iterator[pa.RecordBatch]:
    if hasattr(type(frame), "to_frame"):
        frame = frame.to_frame(frame.name or "c1")
    if isinstance(frame, pa.Array | pa.ChunkedArray):
        frame = {"c1": frame}
    if is_pandas(frame):
        columns = [column.array for _, column in frame.items()]
        yield from _slice_columns(frame.columns, columns, picker, convert)
    elif isinstance(frame, np.ndarray):
        yield from _slice_columns(*_columns_of_array(frame), picker, convert)
    elif is_sparse_matrix(frame):
        rows, step = sparse_rows(frame), batch_rows(frame.shape[-1])
        for start in range(0, rows.shape[0], step):
            yield from _typed_batches(rows[start : start + step].toarray(), picker, convert)
    elif isinstance(frame, Mapping):
        columns = [_sliceable(values) for values in frame.values()]
        yield from _slice_columns(frame, columns, picker, convert)
    elif hasattr(frame, "collect_schema"):
        yield from _polars_batches(frame, picker)
    else:
        yield from _arrow_batches(frame, picker, convert)


def record_batches(
    chunks: Iterable[Sequence[Any]], picker: ColumnPicker, name: str
) -> Iterator[pa.RecordBatch]:
    """A batch from each chunk of rows. A key that a row lacks is an empty cell."""
    keys: dict[Any, None] = {}
    for rows in filter(None, chunks):
        rows = list(as_records(rows))
        for row in rows:
            if not isinstance(row, Mapping):
                raise InputError(f"Rows must all be dicts, but one is a {type(row).__name__}.")
            if not row.keys() <= keys.keys():
                keys.update(dict.fromkeys(row))
        picked = picker.pick_from(keys, keys, name)
        cells = ([row.get(key) for row in rows] for key in picked.values())
        yield plain_batch(_converted(cells, list(picked), to_arrow))


def _converted(columns: Iterable[Any], names: list[str], convert: Convert) -> pa.RecordBatch:
    arrays = []
    for name, values in zip(names, columns, strict=True):
        try:
            arrays.append(convert(values))
        except InputError as error:
            raise InputError(f"Column {name!r} cannot be read. {as_written(error)}") from None
    return pa.RecordBatch.from_arrays(arrays, names=names)


def _holds_baskets(values: Any) -> bool:
    """Whether a column of Python objects begins, after any missing values, with a collection."""
    kind = getattr(values, "dtype", None)
    if not isinstance(values, list) and str(kind) != "object":
        return False
    gaps = (type(None), float, type(getattr(sys.modules.get("pandas"), "NA", None)))
    return is_basket(next((value for value in values if not isinstance(value, gaps)), None))


def to_arrow(values: Any) -> pa.Array:
    """An array of the values' own type, or of their text if they have no one type."""
    if isinstance(values, list) and all(type(value) is str for value in values):
        return text_array(values)
    if _holds_baskets(values):
        return list_array(
            [item_names(each) if is_collection(each) or cell_text(each) else [] for each in values]
        )
    if hasattr(values, "to_dense"):
        values = values.to_dense()
    try:
        array = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return text_array([cell_text(value) for value in values])
    if isinstance(array, pa.ChunkedArray):
        return array.combine_chunks()
    # Arrow would show pandas' intervals and periods as their inner numbers.
    if isinstance(array, pa.ExtensionArray):
        return text_array([cell_text(value) for value in values])
    if is_pandas(values, "Categorical") and isinstance(array.dictionary, pa.ExtensionArray):
        labels = text_array([str(category) for category in values.categories])
        return pa.DictionaryArray.from_arrays(array.indices, labels)
    return array


def _sliceable(values: Any) -> Any:
    if is_pandas(values, "Series"):
        return values.array
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    if isinstance(values, list | np.ndarray | pa.Array):
        return values
    if isinstance(values, pa.ChunkedArray):
        return values.combine_chunks()
    return list(values.values() if isinstance(values, Mapping) else values)


def _columns_of_array(array: Any) -> tuple[Sequence[object], list[Any]]:
    if array.dtype.names:
        return array.dtype.names, [array[name] for name in array.dtype.names]
    if array.ndim not in (1, 2):
        raise InputError(f"An array must have one or two dimensions, not {array.ndim}.")
    columns = list(array.T) if array.ndim == 2 else [array]
    return [None] * len(columns), columns


def _slice_columns(
    written: Iterable[object], columns: Sequence[Any], picker: ColumnPicker, convert: Convert
) -> Iterator[pa.RecordBatch]:
    if len(lengths := {len(column) for column in columns}) > 1:
        raise InputError(f"Columns must be of one length, not {min(lengths)} and {max(lengths)}.")
    if not lengths:
        return
    picked = picker.pick_from(written, columns, IN_MEMORY)
    step = batch_rows(len(picked))
    for start in range(0, lengths.pop(), step):
        cells = (column[start : start + step] for column in picked.values())
        yield _converted(cells, list(picked), convert)


def _polars_batches(frame: Any, picker: ColumnPicker) -> Iterator[pa.RecordBatch]:
    """The batches of a Polars frame. A lazy one computes only the picked columns."""
    written = frame.collect_schema().names()
    picked = list(picker.pick_from(written, written, IN_MEMORY).values())
    frame, step = frame.select(picked), batch_rows(len(picked))
    if hasattr(frame, "collect_batches"):
        parts = frame.collect_batches(chunk_size=step)
    else:
        whole = frame.collect() if hasattr(frame, "collect") else frame
        parts = (whole[start : start + step] for start in range(0, len(whole), step))
    for part in parts:
        yield from part.to_arrow().to_batches()


def _arrow_batches(frame: Any, picker: ColumnPicker, convert: Convert) -> Iterator[pa.RecordBatch]:
    if hasattr(type(frame), "partitions"):  # Dask
        for part in frame.partitions:
            yield from frame_batches(part.compute(), picker, convert)
        return
    if hasattr(type(frame), "scanner"):  # A pyarrow.dataset, which can skip columns on disk.
        picked = list(picker.pick_from(frame.schema.names, frame.schema.names, IN_MEMORY).values())
        try:
            yield from frame.to_batches(
                picked, batch_size=batch_rows(len(picked)), batch_readahead=1, fragment_readahead=1
            )
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"Cannot read the dataset: {str(error)[:300]}") from None
        return
    reader = pa.RecordBatchReader.from_stream(frame)
    names = reader.schema.names
    places = list(picker.pick_from(names, range(len(names)), IN_MEMORY).values())
    step = batch_rows(len(places))
    for batch in reader:
        for start in range(0, batch.num_rows, step):
            yield batch.select(places).slice(start, step)


def is_row(element: object) -> bool:
    """Whether an element of a collection is one row or basket, rather than a batch of them."""
    if isinstance(element, Mapping):
        return not is_frame(element)
    if isinstance(element, list | tuple | AbstractSet | range | deque):
        return not any(map(is_collection, islice(element, 1)))
    return getattr(element, "ndim", None) == 1 and not hasattr(element, "to_frame")


def as_records(rows: Iterable[Any]) -> Iterator[Mapping[Any, Any]]:
    """Rows as dicts; the cells of a list or plain tuple are named c1, c2, ..."""
    width = None
    for place, row in enumerate(rows, 1):
        if not isinstance(row, Mapping) and is_collection(row):
            width = width or len(row)
            if len(row) not in (0, width):
                raise InputError(f"Row {place} has {len(row)} cells, but the first has {width}.")
            names = getattr(row, "_fields", None) or (f"c{n + 1}" for n in range(width))
            row = dict(zip(names, row, strict=False))
        yield row


def in_chunks(rows: Iterator[Any]) -> Iterator[list[Any]]:
    while chunk := list(islice(rows, _RECORDS_AT_ONCE)):
        yield chunk


def is_basket_frame(frame: Any, options: ReadOptions) -> bool:
    """Whether all chosen columns are boolean, or the only one holds lists."""
    kinds: list[Any]
    if is_sparse_matrix(frame):
        return True
    if is_pandas(frame, "Series"):
        frame = frame.to_frame()
    if is_pandas(frame):
        names, kinds = list(frame.columns), [kind.kind for kind in frame.dtypes]
        if kinds == ["O"] and len(frame):
            column = frame.iloc[:, 0].array
            stored = getattr(column.dtype, "pyarrow_dtype", None)
            return _holds_baskets(column) if stored is None else is_list(stored)
    elif isinstance(frame, np.ndarray):
        return (
            frame.dtype.kind == "b"
            if frame.ndim == 2
            else frame.ndim == 1 and _holds_baskets(frame)
        )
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
    weight = find_name(options.row_weight or "", list(by_name))
    kinds = [by_name[name] for name in chosen_names(list(by_name), options) if name != weight]
    return kinds in (["List"], ["Array"]) or set(kinds) <= {"b", "bool", "Boolean"}

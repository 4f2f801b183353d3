"""Tables in memory: their declared types, and their columns as Arrow's, a slice at a time."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from veilmine.errors import InputError, as_written
from veilmine.io.arrow import arrow_numbers
from veilmine.io.cells import text_array
from veilmine.io.lists import in_batches, list_array
from veilmine.io.names import Pick, distinct_names
from veilmine.io.readers.files import Batches, batch_rows, in_slices
from veilmine.io.readers.objects import any_text, cell_text, is_basket, is_collection, item_names

Convert: TypeAlias = Callable[[Any], pa.Array]

IN_MEMORY = "the data"


def is_pandas(data: object, kind: str = "DataFrame") -> bool:
    # Whoever holds a pandas object has imported pandas, and nobody else should pay for that.
    # Another thread may be halfway through importing it.
    return isinstance(data, getattr(sys.modules.get("pandas"), kind, ()))


def is_sparse_matrix(data: object) -> bool:
    is_sparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return is_sparse is not None and bool(is_sparse(data))


def is_frame(data: object) -> bool:
    """Whether `data` is a whole table rather than a row or a collection of parts."""
    if isinstance(data, np.ndarray) or is_sparse_matrix(data):
        return True
    if isinstance(data, Mapping):
        return bool(data) and all(map(is_collection, data.values()))
    arrow = ("__arrow_c_stream__", "__arrow_c_array__")
    protocols = (*arrow, "collect_schema", "to_frame", "partitions", "scanner")
    return is_pandas(data) or any(hasattr(type(data), name) for name in protocols)


def is_bare_array(frame: Any) -> bool:
    """Whether a frame is one array of NumPy, Arrow or Polars, with no table around it."""
    typed = hasattr(type(frame), "dtype") or hasattr(type(frame), "type")
    return typed and getattr(frame, "ndim", 1) == 1 and not is_pandas(frame, "Series")


def declared_types(frame: Any) -> dict[str, str]:
    """Each column's type, in lower case and in the words of its library. No row is read."""
    named: Iterable[tuple[object, object]] = ()
    if isinstance(frame := _as_table(frame), _Columns):
        kinds = (getattr(own, "dtype", getattr(own, "type", "object")) for own in frame.arrays)
        named = zip(frame.names, kinds, strict=True)
    elif hasattr(frame, "collect_schema"):
        named = frame.collect_schema().items()
    elif hasattr(frame, "dtypes"):
        named = frame.dtypes.items()
    elif isinstance(getattr(frame, "schema", None), pa.Schema):
        named = ((field.name, field.type) for field in frame.schema)
    pairs = [(name, str(kind).lower()) for name, kind in named]
    return dict(zip(distinct_names(n for n, _ in pairs), (kind for _, kind in pairs), strict=True))


class _Columns(NamedTuple):
    names: Sequence[object]
    arrays: Sequence[Any]


def _as_table(frame: Any) -> Any:
    """pandas, NumPy, a dict and a lone column as `_Columns`, and any other frame as it is."""
    if hasattr(type(frame), "to_frame"):
        frame = frame.to_frame(frame.name or "c1")
    if isinstance(frame, pa.Array | pa.ChunkedArray):
        return pa.table([frame], ["c1"])
    if is_pandas(frame):
        return _Columns(frame.columns, [column.array for _, column in frame.items()])
    if isinstance(frame, Mapping) and not is_sparse_matrix(frame):
        return _Columns(list(frame), list(frame.values()))
    if not isinstance(frame, np.ndarray):
        return frame
    if frame.dtype.names:
        return _Columns(frame.dtype.names, [frame[name] for name in frame.dtype.names])
    if frame.ndim not in (1, 2):
        raise InputError(f"An array must have one or two dimensions, not {frame.ndim}.")
    columns = list(frame.T) if frame.ndim == 2 else [frame]
    return _Columns([None] * len(columns), columns)


def frame_batches(frame: Any, pick: Pick, convert: Convert) -> Batches:
    """The picked columns of anything that `is_frame`. `convert` takes those not in Arrow."""
    if isinstance(frame := _as_table(frame), _Columns):
        yield from _slices(frame.names, list(map(_sliceable, frame.arrays)), pick, convert)
    elif is_sparse_matrix(frame):
        rows, step = _sparse_rows(frame), batch_rows(frame.shape[-1])
        for start in range(0, rows.shape[0], step):
            yield from frame_batches(rows[start : start + step].toarray(), pick, convert)
    elif hasattr(frame, "collect_schema"):
        yield from _polars_batches(frame, pick)
    elif hasattr(type(frame), "partitions"):  # Dask
        for part in frame.partitions:
            yield from frame_batches(part.compute(), pick, convert)
    elif hasattr(type(frame), "scanner"):  # A pyarrow.dataset, which can skip columns on disk.
        picked = [frame.schema.names[place] for place in pick(frame.schema.names).values()]
        try:
            yield from frame.to_batches(
                picked, batch_size=batch_rows(len(picked)), batch_readahead=1, fragment_readahead=1
            )
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"Cannot read the dataset: {str(error)[:300]}") from None
    else:
        reader = pa.RecordBatchReader.from_stream(frame)
        yield from in_slices(reader, list(pick(reader.schema.names).values()))


def _slices(names: Iterable[object], columns: list[Any], pick: Pick, convert: Convert) -> Batches:
    if len(lengths := {len(column) for column in columns}) > 1:
        raise InputError(f"Columns must be of one length, not {min(lengths)} and {max(lengths)}.")
    if not lengths:
        return
    picked = pick(names)
    for start in range(0, lengths.pop(), step := batch_rows(len(picked))):
        cells = {name: columns[place][start : start + step] for name, place in picked.items()}
        yield converted(cells, convert)


def _polars_batches(frame: Any, pick: Pick) -> Batches:
    """The batches of a Polars frame. A lazy one computes only the picked columns."""
    written = frame.collect_schema().names()
    picked = [written[place] for place in pick(written).values()]
    frame = frame.select(picked)
    if hasattr(frame, "collect_batches"):
        parts = frame.collect_batches(chunk_size=batch_rows(len(picked)))
    else:
        parts = frame.lazy().collect().iter_slices(batch_rows(len(picked)))
    return (batch for part in parts for batch in part.to_arrow().to_batches())


def _sliceable(values: Any) -> Any:
    if is_pandas(values, "Series"):
        return values.array
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    if isinstance(values, list | pa.Array) or hasattr(values, "dtype"):
        return values
    if isinstance(values, pa.ChunkedArray):
        return values.combine_chunks()
    return list(values.values() if isinstance(values, Mapping) else values)


def converted(columns: Mapping[str, Any], convert: Convert) -> pa.RecordBatch:
    """A batch of these columns. An error names the one at fault."""
    arrays = []
    for name, values in columns.items():
        try:
            arrays.append(convert(values))
        except InputError as error:
            raise InputError(f"Column {name!r} cannot be read. {as_written(error)}") from None
    return pa.RecordBatch.from_arrays(arrays, names=list(columns))


def is_column_of_baskets(frame: Any) -> bool:
    """Whether a frame is one column of Python objects, and they seem to be baskets."""
    columns = table.arrays if isinstance(table := _as_table(frame), _Columns) else ()
    return len(columns) == 1 and not isinstance(frame, Mapping) and _starts_with_basket(columns[0])


def _starts_with_basket(values: Any) -> bool:
    """Whether a column of Python objects begins, after any missing values, with a collection."""
    if not isinstance(values, list) and str(getattr(values, "dtype", None)) != "object":
        return False
    gaps = (type(None), float, type(getattr(sys.modules.get("pandas"), "NA", None)))
    return is_basket(next((value for value in values if not isinstance(value, gaps)), None))


def to_arrow(values: Any) -> pa.Array:
    """An array of the values' own type, or of their text if they have no one type."""
    if isinstance(values, list) and all(type(value) is str for value in values):
        return text_array(values)
    if _starts_with_basket(values):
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


def holds_objects(values: Any) -> bool:
    """Whether a column in memory has no declared type, so that Arrow would infer one."""
    kind = getattr(values, "dtype", None)
    if isinstance(values, pa.Array) or hasattr(kind, "pyarrow_dtype"):
        return False
    return getattr(kind, "storage", "") != "pyarrow" and getattr(kind, "kind", "O") not in "biufmM"


def by_declared_type(values: Any) -> pa.Array:
    """`to_arrow` for a private run, where no cell has a say in the type: objects become text."""
    if is_pandas(values, "Categorical"):
        codes = arrow_numbers(values.codes, valid=values.codes >= 0)
        return by_declared_type(values.categories.array).take(codes)
    if not holds_objects(values):
        return to_arrow(values)
    cells = values if isinstance(values, list) else np.asarray(values, object)
    return text_array(list(map(any_text, cells)))


def _sparse_rows(matrix: Any) -> Any:
    if matrix.ndim != 2:
        raise InputError(f"A sparse matrix must have two dimensions, not {matrix.ndim}.")
    return matrix.tocsr()


def is_one_hot(data: Any) -> bool:
    """Whether `data` is a SciPy matrix, or a pandas frame with cells, all boolean or sparse."""
    return is_sparse_matrix(data) or bool(
        is_pandas(data) and data.size and all(k == "bool" or _is_sparse(k) for k in data.dtypes)
    )


def _is_sparse(kind: Any) -> bool:
    """Whether a dtype is sparse numbers that store the items rather than their absence."""
    gap = str(getattr(kind, "fill_value", None))
    return kind.kind in "biuf" and gap in ("False", "0", "0.0", "nan")


def one_hot_baskets(frame: Any, pick: Pick) -> Iterator[pa.ListArray]:
    """The baskets of a frame that `is_one_hot`, which is never made dense."""
    if is_sparse_matrix(frame):
        picked = pick([None] * (frame := _sparse_rows(frame)).shape[1])
        cells = frame[:, list(picked.values())].tocoo()
        baskets, items = (own[np.nan_to_num(cells.data) != 0] for own in (cells.row, cells.col))
    else:
        picked, columns = pick(frame.columns), _as_table(frame).arrays
        holders = [
            column.sp_index.indices[np.nan_to_num(column.sp_values) != 0]
            if _is_sparse(column.dtype)
            else np.flatnonzero(column)
            for column in map(columns.__getitem__, picked.values())
        ]
        baskets = np.concatenate(holders)
        items = np.repeat(np.arange(len(picked)), list(map(len, holders)))
    return in_batches(baskets, items, text_array(list(picked)), frame.shape[0])

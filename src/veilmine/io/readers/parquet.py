"""Reading Parquet, with text left in the dictionaries that the file stores it in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from veilmine._runtime.threads import parallel_map, thread_count
from veilmine.errors import InputError
from veilmine.io.cells import clean_batch
from veilmine.io.names import ColumnPicker, distinct_names
from veilmine.io.readers.frames import batch_rows

# Larger row groups are streamed, since several are in memory at once when read in parallel.
_MOST_CELLS_AT_ONCE = 12_000_000


def parquet_batches(
    path: str, picker: ColumnPicker, missing: Sequence[str], row_groups: Sequence[int] | None
) -> Iterator[pa.RecordBatch]:
    """Clean batches of the picked columns, from all row groups or from the given ones."""
    with _as_input_error(path):
        with pq.ParquetFile(path) as file:
            metadata, schema = file.metadata, file.schema_arrow
        stored = dict(zip(distinct_names(schema.names), schema.names, strict=True))
        names = [name for name in stored if not name.startswith("__index_level_")]
        columns = [stored[name] for name in picker.pick(names, path)]
        if any(schema.names.count(column) > 1 for column in columns):
            raise InputError(f"{path} has two columns of one name. Leave them out with --drop.")
        flat = [column for column in columns if not pa.types.is_nested(schema.field(column).type)]
        rows = batch_rows(len(columns))

        def decode(groups: list[int]) -> Iterator[pa.RecordBatch]:
            with pq.ParquetFile(
                path, metadata=metadata, read_dictionary=flat, pre_buffer=False, buffer_size=1 << 20
            ) as file:
                for batch in file.iter_batches(rows, groups, columns, thread_count() > 1):
                    yield batch.select(columns)

        def decode_whole(groups: list[int]) -> list[pa.RecordBatch]:
            batches = list(decode(groups))
            if len(batches) > 4 and len(groups) > 4:  # Each small row group makes its own batch.
                batches = pa.Table.from_batches(batches).combine_chunks().to_batches()
            return [clean_batch(batch, missing) for batch in batches]

        groups = list(range(metadata.num_row_groups) if row_groups is None else row_groups)
        largest = max((metadata.row_group(group).num_rows for group in groups), default=0)
        if largest * len(columns) > _MOST_CELLS_AT_ONCE:
            yield from (clean_batch(batch, missing) for batch in decode(groups))
        else:
            for batches in parallel_map(decode_whole, _runs(metadata, groups, rows)):
                yield from batches


def column_types(path: str) -> list[pa.DataType]:
    with _as_input_error(path), pq.ParquetFile(path) as file:
        return list(file.schema_arrow.types)


def row_group_runs(path: str, rows: int) -> list[list[int]]:
    """The file's row groups, in runs of about `rows` rows."""
    with _as_input_error(path):
        metadata = pq.read_metadata(path)
        return list(_runs(metadata, range(metadata.num_row_groups), rows))


def _runs(metadata: pq.FileMetaData, groups: Sequence[int], rows: int) -> Iterator[list[int]]:
    run: list[int] = []
    size = 0
    for group in groups:
        more = metadata.row_group(group).num_rows
        if run and size + more > rows:
            yield run
            run, size = [], 0
        run.append(group)
        size += more
    if run:
        yield run


@contextmanager
def _as_input_error(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError):
            raise
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"Cannot read {path} as Parquet: {reason}") from None

"""Reading Parquet, with text left in the dictionaries that the file stores it in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from veilmine._runtime.threads import parallel_map, thread_count
from veilmine.errors import InputError
from veilmine.io.cells import plain_batch
from veilmine.io.names import ColumnPicker
from veilmine.io.readers.files import ArrowFile, Batches, Clean
from veilmine.io.readers.frames import batch_rows

# Larger row groups are streamed, since several are in memory at once when read in parallel.
_MOST_CELLS_AT_ONCE = 12_000_000


class ParquetFile(ArrowFile):
    """A Parquet file, or some of its row groups."""

    def read(self, picker: ColumnPicker, clean: Clean) -> Batches:
        with _open(self.path) as file:
            metadata, schema = file.metadata, file.schema_arrow
        columns = [schema.names[place] for place in self.places_in(schema, picker)]
        if any(schema.names.count(column) > 1 for column in columns):
            raise InputError(
                f"{self.path} has two columns of one name. Leave them out with `--drop`."
            )
        kinds = (getattr(kind, "storage_type", kind) for kind in schema.types)
        nested = {
            n for n, kind in zip(schema.names, kinds, strict=True) if pa.types.is_nested(kind)
        }
        flat = set(columns) - nested
        rows = batch_rows(len(columns))

        def decode(groups: Sequence[int]) -> Batches:
            coded = list(flat - _delta_encoded(metadata, groups))
            with _open(self.path, metadata=metadata, read_dictionary=coded) as file:
                for batch in file.iter_batches(rows, groups, columns, thread_count() > 1):
                    yield plain_batch(batch.select(columns))

        def decode_whole(groups: list[int]) -> list[pa.RecordBatch]:
            batches = list(decode(groups))
            if len(batches) > 4 and len(groups) > 4:  # Each small row group makes its own batch.
                batches = pa.Table.from_batches(batches).combine_chunks().to_batches()
            return list(map(clean, batches))

        groups = list(self.row_groups or range(metadata.num_row_groups))
        largest = max((metadata.row_group(group).num_rows for group in groups), default=0)
        with _open(self.path, metadata=metadata):  # Names the file in any error of Arrow's.
            if largest * len(columns) > _MOST_CELLS_AT_ONCE:
                yield from map(clean, decode(groups))
            else:
                for batches in parallel_map(decode_whole, _group_runs(metadata, groups, rows)):
                    yield from batches

    def schema(self) -> list[pa.Field]:
        with _open(self.path) as file:
            return list(self.fields_of(file.schema_arrow).values())

    def split(self, rows: int) -> list[Self]:
        with _open(self.path) as file:
            runs = _group_runs(file.metadata, range(file.num_row_groups), rows)
            return [replace(self, row_groups=tuple(run)) for run in runs]


def _delta_encoded(metadata: Any, groups: Sequence[int]) -> set[str]:
    """The columns with text in an encoding that Arrow cannot read into a dictionary."""
    chunks = (
        group.column(place)
        for group in map(metadata.row_group, groups)
        for place in range(group.num_columns)
    )
    delta = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
    return {chunk.path_in_schema for chunk in chunks if delta.intersection(chunk.encodings)}


def _group_runs(metadata: Any, groups: Sequence[int], rows: int) -> list[list[int]]:
    """The row groups, in runs of about `rows` rows."""
    runs: list[list[int]] = []
    size = 0
    for group in groups:
        size += (more := metadata.row_group(group).num_rows)
        if not runs or size > rows:
            runs.append([])
            size = more
        runs[-1].append(group)
    return runs


@contextmanager
def _open(path: str, **keywords: Any) -> Iterator[Any]:
    import pyarrow.parquet as pq  # Slow to import, and text files do not need it.

    keywords["coerce_int96_timestamp_unit"] = "us"  # Nanoseconds reach only from 1677 to 2262.
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20, **keywords) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError):
            raise
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"Cannot read {path} as Parquet: {reason}") from None

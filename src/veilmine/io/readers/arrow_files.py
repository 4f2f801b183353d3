"""Reading the files that have an Arrow schema: Parquet, Feather, and Arrow's stream format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from veilmine._runtime.threads import parallel_map, thread_count
from veilmine.errors import InputError
from veilmine.io.names import Pick
from veilmine.io.readers.files import Batches, TypedFile, batch_rows, in_slices

# Larger row groups are streamed, since several are in memory at once when read in parallel.
_MOST_CELLS_AT_ONCE = 12_000_000
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class FeatherFile(TypedFile):
    """A `.feather` or `.arrow` file."""

    def read(self, pick: Pick) -> Batches:
        with _open_feather(self.path) as (schema, batches):
            yield from in_slices(batches, _places(schema, pick))

    def declared_types(self) -> dict[str, str]:
        with _open_feather(self.path) as (schema, _):
            return _types(schema)


class ParquetFile(TypedFile):
    """A Parquet file, or some of its row groups. Text stays in its stored dictionaries."""

    def read(self, pick: Pick) -> Batches:
        with _open(self.path) as file:
            metadata, schema = file.metadata, file.schema_arrow
        columns = [schema.names[place] for place in _places(schema, pick)]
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
                    yield batch.select(columns)

        def decode_whole(groups: list[int]) -> list[pa.RecordBatch]:
            batches = list(decode(groups))
            if len(batches) > 4 and len(groups) > 4:  # Each small row group makes its own batch.
                batches = pa.Table.from_batches(batches).combine_chunks().to_batches()
            return batches

        groups = list(self.row_groups or range(metadata.num_row_groups))
        largest = max((metadata.row_group(group).num_rows for group in groups), default=0)
        with _naming_errors(self.path, "Parquet"):
            if largest * len(columns) > _MOST_CELLS_AT_ONCE:
                yield from decode(groups)
            else:
                for batches in parallel_map(decode_whole, _group_runs(metadata, groups, rows)):
                    yield from batches

    def declared_types(self) -> dict[str, str]:
        with _open(self.path) as file:
            return _types(file.schema_arrow)

    def split(self, rows: int) -> list[Self]:
        with _open(self.path) as file:
            runs = _group_runs(file.metadata, range(file.num_row_groups), rows)
            return [replace(self, row_groups=tuple(run)) for run in runs]


def _own_places(schema: pa.Schema) -> list[int]:
    """The places of the columns, without an unnamed pandas index."""
    return [at for at, name in enumerate(schema.names) if not name.startswith("__index_level_")]


def _types(schema: pa.Schema) -> dict[str, str]:
    return {schema[at].name: str(schema[at].type) for at in _own_places(schema)}


def _places(schema: pa.Schema, pick: Pick) -> list[int]:
    own = _own_places(schema)
    return [own[at] for at in pick([schema[at].name for at in own]).values()]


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
    with (
        _naming_errors(path, "Parquet"),
        pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20, **keywords) as file,
    ):
        yield file


@contextmanager
def _open_feather(path: str) -> Iterator[tuple[pa.Schema, Batches]]:
    with _naming_errors(path, "Feather"), pa.OSFile(path) as file:
        if file.read_at(4, 0) != _END_OF_STREAM[:4]:
            file.seek(0)
            whole = pa.ipc.open_file(file)
            yield whole.schema, map(whole.get_batch, range(whole.num_record_batches))
            return
        # Arrow takes a stream that stops between two batches for complete.
        if file.read_at(8, max(0, file.size() - 8)) != _END_OF_STREAM:
            raise OSError("its end is missing")
        file.seek(0)
        stream = pa.ipc.open_stream(file)
        yield stream.schema, iter(stream)


@contextmanager
def _naming_errors(path: str, format: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"Cannot read {path} as {format} ({reason}). If it is cut off, copy or export it again."
        ) from None

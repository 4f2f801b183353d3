"""Reading Feather, which is Arrow's file format, and Arrow's stream format."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from veilmine.errors import InputError
from veilmine.io.cells import is_list, plain_batch
from veilmine.io.names import ColumnPicker, distinct_names
from veilmine.io.options import ReadOptions
from veilmine.io.readers.files import Batches, Clean, TypedFile
from veilmine.io.readers.frames import batch_rows

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class FeatherFile(TypedFile):
    """A `.feather` or `.arrow` file."""

    def read(self, picker: ColumnPicker, clean: Clean) -> Batches:
        with _open(self.path) as (schema, batches):
            names = distinct_names(schema.names)
            picked = picker.pick([name for name in names if not _is_index(name)], self.path)
            places, step = [names.index(name) for name in picked], batch_rows(len(picked))
            for batch in batches:
                chosen = batch.select(places)
                chosen.validate()
                for start in range(0, len(chosen), step):
                    yield clean(plain_batch(chosen.slice(start, step)))

    def schema(self) -> list[pa.Field]:
        with _open(self.path) as (schema, _):
            return [field for field in schema if not _is_index(field.name)]

    def holds_lists(self, options: ReadOptions) -> bool:
        return [is_list(field.type) for field in self.schema()] == [True]


def _is_index(name: str) -> bool:
    return name.startswith("__index_level_")


@contextmanager
def _open(path: str) -> Iterator[tuple[pa.Schema, Batches]]:
    try:
        with pa.OSFile(path) as file:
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
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError):
            raise
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"Cannot read {path} as Feather ({reason}). If it is cut off, copy or export it again."
        ) from None

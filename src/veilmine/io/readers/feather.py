"""Reading Feather, which is Arrow's file format, and Arrow's stream format."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from veilmine.errors import InputError
from veilmine.io.cells import plain_batch
from veilmine.io.names import ColumnPicker
from veilmine.io.readers.files import ArrowFile, Batches, Clean
from veilmine.io.readers.frames import batch_rows

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class FeatherFile(ArrowFile):
    """A `.feather` or `.arrow` file."""

    def read(self, picker: ColumnPicker, clean: Clean) -> Batches:
        with _open(self.path) as (schema, batches):
            places = self.places_in(schema, picker)
            step = batch_rows(len(places))
            for batch in batches:
                chosen = batch.select(places)
                chosen.validate()
                for start in range(0, len(chosen), step):
                    yield clean(plain_batch(chosen.slice(start, step)))

    def schema(self) -> list[pa.Field]:
        with _open(self.path) as (schema, _):
            return list(self.fields_of(schema).values())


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

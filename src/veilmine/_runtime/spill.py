"""`Spill`: values whose arrays wait on disk, in a file that only this process can open.

The file has no name from the start, so the system removes it however the process ends.
"""

import mmap
import pickle
import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Generic, TypeVar

import pyarrow as pa

from veilmine.errors import InputError

T = TypeVar("T")
_ALIGNMENT = 64


@dataclass(frozen=True)
class Spilled(Generic[T]):
    """A value. All but the bytes of its arrays stays in memory, so no file is ever unpickled."""

    _outline: bytes
    _spill: "Spill"
    _start: int
    _spans: list[slice]

    def load(self) -> T:
        """Return the value. Its arrays take memory only as they are read, and while they live."""
        size = max((span.stop for span in self._spans), default=0)
        content = memoryview(
            mmap.mmap(self._spill.file.fileno(), size, access=mmap.ACCESS_COPY, offset=self._start)
            if size
            else bytearray()
        )
        value: T = pickle.loads(self._outline, buffers=[content[span] for span in self._spans])
        return value


class Spill:
    """A temporary file, which lasts as long as any value in it."""

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def store(self, value: T) -> Spilled[T]:
        buffers: list[pickle.PickleBuffer] = []
        outline, spans = pickle.dumps(value, 5, buffer_callback=buffers.append), []
        try:
            file = self.file
            start = _pad(file, mmap.ALLOCATIONGRANULARITY)
            for each in buffers:
                first = _pad(file, _ALIGNMENT) - start
                spans.append(slice(first, first + file.write(each.raw())))
            file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep rows in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to a "
                "folder with more room."
            ) from None
        pa.default_memory_pool().release_unused()  # Or it would keep what the last value took.
        return Spilled(outline, self, start, spans)


def _pad(file: IO[bytes], multiple: int) -> int:
    file.write(bytes(-file.tell() % multiple))
    return file.tell()

"""Parsed readings, kept for the later passes without filling memory."""

import tempfile
import threading
import weakref
from array import array
from bisect import bisect_right
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

_IN_MEMORY = 2**24


class StoredArray(Protocol):
    """A long column that is read in slices: an array, or a `Spooled`."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> NDArray[Any]: ...


class Spool:
    """Bytes in memory, or past 16 MiB, if `spill`, in a private temporary file with no name."""

    def __init__(self, *, spill: bool) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY if spill else 0)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __getstate__(self) -> dict[str, bytes]:
        """For a Dask worker that hands its series to another."""
        with self._lock:
            self._file.seek(0)
            return {"content": self._file.read()}

    def __setstate__(self, state: dict[str, bytes]) -> None:
        Spool.__init__(self, spill=True)
        self._file.write(state["content"])

    def write(self, values: NDArray[Any]) -> int:
        """Append the values and return their address."""
        with self._lock:
            address = self._file.seek(0, 2)
            self._file.write(np.ascontiguousarray(values).data)
            return address

    def read_into(self, address: int, target: NDArray[Any]) -> None:
        with self._lock:
            self._file.seek(address)
            self._file.readinto(target.data)


class Spooled:
    """One column, whose pieces lie among those of others in a spool."""

    def __init__(self, spool: Spool, dtype: DTypeLike) -> None:
        self._spool, self._dtype = spool, np.dtype(dtype)
        self._addresses, self._firsts = array("q"), array("q", [0])

    def extend(self, values: NDArray[Any]) -> None:
        self._addresses.append(self._spool.write(values.astype(self._dtype, copy=False)))
        self._firsts.append(len(self) + len(values))

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, part: slice, /) -> NDArray[Any]:
        start, stop, _ = part.indices(len(self))
        values = np.empty(max(0, stop - start), self._dtype)
        piece, at = bisect_right(self._firsts, start) - 1, start
        while at < stop:
            end = min(stop, self._firsts[piece + 1])
            address = self._addresses[piece] + (at - self._firsts[piece]) * self._dtype.itemsize
            self._spool.read_into(address, values[at - start : end - start])
            piece, at = piece + 1, end
        return values

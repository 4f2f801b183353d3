"""The lock by which processes that read and then replace one file take turns."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from veilmine.errors import InputError, RefusedError

LOCK_SECONDS = 60


@contextmanager
def locked(path: str | os.PathLike[str], what: str) -> Iterator[None]:
    """Hold `path.lock`, a file of its own, as `path` gets replaced. A thread may nest this."""
    from filelock import FileLock, Timeout  # Slow to import, and most runs lock nothing.

    lock = FileLock(f"{os.path.realpath(path)}.lock", is_singleton=True)
    try:
        lock.acquire(timeout=LOCK_SECONDS)
    except Timeout:
        raise RefusedError(
            f"Another run has held the {what} {os.fspath(path)} for {LOCK_SECONDS} s. Try again."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot lock {os.fspath(path)}: {error.strerror or error}.") from error
    try:
        yield
    finally:
        if lock.lock_counter == 1 and not Path(path).exists():
            with suppress(OSError):  # A run that made no file leaves none.
                Path(lock.lock_file).unlink()
        lock.release()

"""Revisions: which contents of a file a model went on from, so that no update is overwritten."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from veilmine._runtime.locks import locked
from veilmine.errors import RefusedError
from veilmine.io.locations.formats import check_writable


@dataclass(frozen=True)
class Revision:
    """The contents of a model file when a model last read or wrote it."""

    digest: bytes | None
    seen: int
    written: bool = False

    def outdated(self, path: str | os.PathLike[str]) -> bool:
        """Whether the file holds something else by now."""
        return digest_of(path) not in (None, self.digest)


def digest_of(path: str | os.PathLike[str]) -> bytes | None:
    """The SHA-256 of a regular file, or None if there is none to read."""
    if not (Path(path).is_file() and os.access(path, os.R_OK)):
        return None
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def lost_update(path: str | os.PathLike[str]) -> RefusedError:
    return RefusedError(
        f"{os.fspath(path)} has changed since this model was read from it, and saving would lose "
        "that change. Update the file as it is now with the new rows, or save under another name."
    )


@contextmanager
def updating(path: str | os.PathLike[str] | None) -> Iterator[None]:
    """Keep other runs from updating the model file at `path`, if there is one."""
    if path is None:
        yield
        return
    check_writable(path)
    with locked(path, "model"):
        yield

"""Writing a file so that it is either whole or as it was before."""

import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from veilmine.errors import InputError

_ACCESS_LIST = "system.posix_acl_access"


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only if the block ends without an error.

    A new `private` file is readable by its owner alone, from its first byte on. A file that is
    replaced keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Name a file.")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    mode = 0o600 if private or target.exists() else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            _keep_permissions(target, file.fileno())
            _sync(file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def _keep_permissions(target: Path, draft: int) -> None:
    """Give the draft the target's mode, and its owner, group and access list where possible."""
    if sys.platform == "win32" or not target.exists():
        return
    old = target.stat()
    mode = stat.S_IMODE(old.st_mode)
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(draft, owner, group)
    if os.fstat(draft).st_gid != old.st_gid:
        mode &= ~0o070 | (mode & 0o007) << 3  # Another group gets no more than everyone had.
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(draft, _ACCESS_LIST, os.getxattr(target, _ACCESS_LIST))
    with suppress(OSError):  # FAT and some shares have no modes.
        os.fchmod(draft, mode)


def _sync(descriptor: int) -> None:
    """Write through to the disk. On macOS, `fsync` stops at the drive's cache."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # Some network file systems lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(folder: Path) -> None:
    """Make the rename survive a power cut; Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)

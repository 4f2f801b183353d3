"""What a file's name says about its format. Importing this module loads no heavy package."""

import os
from pathlib import Path

from veilmine.errors import InputError

TABLE_FORMATS = ("csv", "tsv", "json", "jsonl", "parquet")
_ALIASES = {"ndjson": "jsonl", "pq": "parquet", "htm": "html", "tab": "tsv", "xml": "pmml"}
_ALIASES |= {"ipc": "arrow", "arrows": "arrow", "zsav": "sav"}


def is_gzipped(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".gz"


def format_of(path: str | os.PathLike[str]) -> str:
    """The extension in lower case, without its dot and without a final `.gz`."""
    name = Path(path).stem if is_gzipped(path) else path
    extension = Path(name).suffix[1:].lower()
    return _ALIASES.get(extension, extension)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a target that cannot be written, before any work is spent on it."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {Path(path).parent}. Create it.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Name a file.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only. Choose another.")


def picture_format(path: str | os.PathLike[str]) -> str:
    """The format that the name asks for, if such a file can be written there."""
    format = os.fspath(path).rpartition(".")[2].lower()
    if format not in ("png", "svg", "pdf"):
        raise InputError(f"Cannot draw {path}: end its name in .png, .svg or .pdf.")
    check_writable(path)
    return format

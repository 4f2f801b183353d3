"""Paths, standard input and one-shot iterators as a caller's `data`."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from veilmine.errors import InputError
from veilmine.io.locations.addresses import Address, as_address, is_cursor
from veilmine.io.locations.folders import files_in, partition_of
from veilmine.io.locations.formats import format_of

STANDARD_INPUT = "-"
_NOT_READ = {"xls", "xlsb", "ods", "numbers", "zip", "bz2", "xz", "zst", "npy", "pdf"}


class _Peeked:
    """A one-shot iterator whose first element can be looked at any number of times."""

    def __init__(self, elements: Iterator[Any]) -> None:
        self.head = list(islice(elements, 1))
        self._elements = chain(self.head, elements)

    def __iter__(self) -> Iterator[Any]:
        return self._elements


def peekable(data: Any) -> Any:
    """`data` in a form that `first_element` does not consume. Use the result from then on."""
    if is_cursor(data):
        return data
    return _Peeked(data) if isinstance(data, Iterator) and not isinstance(data, io.IOBase) else data


def first_element(data: Iterable[Any]) -> Any:
    """The first element of a collection or of a `peekable` iterator; None if it is empty."""
    if isinstance(data, Iterator):
        raise TypeError("Looking into an iterator would consume it; wrap it in peekable().")
    return next(iter(data.head if isinstance(data, _Peeked) else data), None)


def paths_of(data: Any) -> list[str] | None:
    """The files that `data` names, also by folder or pattern; None if it is not `named_paths`."""
    if (named := named_paths(data)) is None:
        return None
    expanded = ([path] if isinstance(path, Address) else files_in(path) for path in named)
    return list(chain.from_iterable(expanded))


def named_paths(data: Any) -> list[str] | None:
    """The files, folders and patterns as given; None if `data` is not a path or a list of them."""
    paths = data if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return [as_address(os.fspath(path)) for path in paths]
    return None


def dataset_files(data: Any) -> list[str] | None:
    """The files of a `pyarrow.dataset`, if it is local files as they are; otherwise None."""
    kind = getattr(sys.modules.get("pyarrow.dataset"), "FileSystemDataset", None)
    if kind is None or not isinstance(data, kind):
        return None
    if data.filesystem.type_name != "local" or data.format.default_extname == "csv":
        return None  # Arrow has its own options for parsing text.
    try:
        fragments = list(data.get_fragments())
    except ValueError:  # It is filtered.
        return None
    for each in fragments:
        stored = {*each.physical_schema.names, *partition_of(each.path)}
        typed = format_of(each.path) in ("parquet", "feather", "arrow")
        if not typed or stored != set(data.schema.names):
            return None
    return list(data.files) or None


def shared_paths(data: Any) -> list[str]:
    """The files that `data` names, spelled so that other processes can open them."""
    paths = rereadable_files(
        paths_of(data) or dataset_files(data),
        if_database="With `--scheduler`, workers read files, and not a database.",
        otherwise="`--scheduler` needs files or a Dask frame, which workers can read themselves. "
        "Save the data as Parquet first.",
    )
    return [str(Path(path).absolute()) for path in paths]


def rereadable_files(paths: list[str] | None, *, if_database: str, otherwise: str) -> list[str]:
    """`paths`, if all are files that can be read again; the keywords word the refusals."""
    if any(isinstance(path, Address) for path in paths or ()):
        raise InputError(f"{if_database} Export the table as Parquet or CSV, and name that file.")
    for path in paths or ():
        check_readable(path)
    if paths is None or any(map(is_stream, paths)):
        raise InputError(otherwise)
    return paths


def source_name(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def is_stream(path: str) -> bool:
    """Whether `path` can be read only once, and may be slow to deliver."""
    return path == STANDARD_INPUT or not Path(path).is_file()


def check_readable(path: str) -> None:
    """Refuse a path that cannot hold data, before any work is spent on the others."""
    if path == STANDARD_INPUT:
        return
    try:
        Path(path).stat()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path[:500]}: {reason}. Check the path.") from None
    if Path(path).is_dir():
        raise InputError(f"{path!r} is a folder, where one file is needed.")
    if format_of(path) == "vmine":
        raise InputError(f"{path} is a model, and holds no rows. Name a data file here.")
    if format_of(path) in _NOT_READ:
        raise InputError(
            f"Cannot read {path}: .{format_of(path)} files are not supported. "
            "Save it as CSV, TSV, Parquet, xlsx or JSON Lines."
        )

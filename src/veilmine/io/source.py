"""`TableSource`: a caller's files, frames or rows in memory, with the options to read them by.

Nothing here infers a layout from rows: that is `io.layout`, which is built on this module.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from veilmine.errors import InputError
from veilmine.io.locations.addresses import Address, is_database
from veilmine.io.locations.folders import partition_of
from veilmine.io.locations.formats import format_of
from veilmine.io.locations.paths import (
    check_readable,
    first_element,
    is_stream,
    named_paths,
    paths_of,
    shared_paths,
    source_name,
)
from veilmine.io.names import chosen_names, find_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers import frames
from veilmine.io.readers.arrow_files import FeatherFile, ParquetFile
from veilmine.io.readers.databases.table import DatabaseTable
from veilmine.io.readers.excel import Workbook
from veilmine.io.readers.files import TableFile, TypedFile
from veilmine.io.readers.jsonl import JsonFile
from veilmine.io.readers.objects import is_collection
from veilmine.io.readers.python_rows import RowStream, is_row, parts_by_first, parts_by_type
from veilmine.io.readers.statistical.reader import SasFile, SasTransportFile, SpssFile, StataFile

FORMATS: dict[str, type[TableFile]] = {
    "arrow": FeatherFile,
    "dta": StataFile,
    "feather": FeatherFile,
    "json": JsonFile,
    "jsonl": JsonFile,
    "parquet": ParquetFile,
    "sas7bdat": SasFile,
    "sav": SpssFile,
    "xlsm": Workbook,
    "xlsx": Workbook,
    "xpt": SasTransportFile,
}
"""The reader of each extension, as `format_of` spells it. Any other file is delimited text."""
PARTITION_ROWS = 1 << 20
_FLAGS, _LISTS = re.compile(r"(sparse\[)?bool"), re.compile(r"(large_|fixed_size_)?list|array")


def table_file(path: str, options: ReadOptions | None = None) -> TableFile:
    """The reader that a path's extension calls for. A database needs the `options`."""
    if isinstance(path, Address):
        return DatabaseTable.of(path, options or ReadOptions())
    check_readable(path)
    if options is not None and (options.table, options.query) != (None, None):
        raise InputError(
            f"`--table` and `--query` read a database, and {source_name(path)} is not known as "
            "one. Name a SQLite file as sqlite:///FILE, or a server as postgresql://HOST/DATABASE."
        )
    return FORMATS.get(format_of(path), TableFile)(path).under(options or ReadOptions())


@dataclass(frozen=True, eq=False)
class TableSource:
    """A caller's data, with the options to read it by.

    `data` is a path, a folder, a pattern, "-", one of `partitions`, a frame, a dict of columns,
    a database's address, connection or cursor, an iterable of any of these, or an iterable of rows.
    """

    data: Any
    options: ReadOptions = field(default_factory=ReadOptions)

    @property
    def name(self) -> str:
        """What messages call the data."""
        return ", ".join(map(source_name, named_paths(self.data) or ())) or frames.IN_MEMORY

    @property
    def is_rereadable(self) -> bool:
        """Whether a second pass would find the rows again."""
        if paths := paths_of(self.data):
            return not any(map(is_stream, paths))
        whole = hasattr(self.data, "__len__") or hasattr(self.data, "scanner")
        return isinstance(self.data, TableFile) or (whole and frames.is_frame(self.data))

    def parts(self, *, private: bool = False) -> Iterator[Any]:
        """The data in order, each part a `TableFile`, a `RowStream` or a frame."""
        data, options = self.data, self.options
        if paths := paths_of(data):
            yield from [table_file(path, options) for path in paths]  # Checks all first.
        elif is_database(data):
            yield DatabaseTable.of(data, options)
        elif isinstance(data, TableFile):
            yield data.under(options)
        elif isinstance(data, RowStream) or frames.is_frame(data):
            yield data
        elif is_collection(data):
            elements = [data] if isinstance(data, Mapping) else data
            by_type = partial(parts_by_type, baskets=bool(options.baskets and not options.item))
            for part in (by_type if private else parts_by_first)(elements):
                yield from replace(self, data=part).parts(private=private)
        else:
            raise InputError(
                f"Cannot read a table from type {type(data).__name__}. Give a path, a pandas, "
                "Polars or Arrow frame, a dict of columns, a list of dicts, or an iterable of "
                "these."
            )

    def declared_types(self) -> dict[str, str]:
        """The names and types of the columns of a frame or a typed file. No row is read."""
        if frames.is_frame(self.data):
            return frames.declared_types(self.data)
        stored = paths_of(self.data) or is_database(self.data) or isinstance(self.data, TableFile)
        return next(self.parts()).declared_types() if stored else {}

    def typed_as_baskets(self) -> bool:
        """Whether the one column of a file or a frame holds lists, or a frame's are all flags."""
        data, options = self.data, self.options
        if isinstance(data, Mapping) or frames.is_sparse_matrix(data):
            return frames.is_sparse_matrix(data)
        if is_database((paths_of(data) or [data])[0]):
            return False
        kinds = list((types := self.declared_types()).values())
        if frames.is_frame(data) and types:
            weight = find_name(options.row_weight or "", list(types))
            kinds = [types[name] for name in chosen_names(list(types), options) if name != weight]
            if not frames.is_bare_array(data) and all(map(_FLAGS.match, kinds)):
                return True
        return len(kinds) == 1 and _LISTS.match(kinds[0]) is not None

    def holds_baskets(self) -> bool:
        """Whether an exact run has baskets, by the options, the types or the first row.

        An iterator must come through `peekable`.
        """
        data, options = self.data, self.options
        if options.item is not None or options.baskets is not None:
            return options.baskets is not False
        if paths := paths_of(data):
            data = FORMATS.get(format_of(paths[0]), TableFile)(paths[0])
        if isinstance(data, JsonFile):
            return not is_stream(data.path) and data.starts_with_list(options)
        if isinstance(data, TypedFile | Mapping) or frames.is_frame(data):
            return frames.is_column_of_baskets(data) or self.typed_as_baskets()
        if is_database(data) or not is_collection(data):
            return False
        if is_row(first := first_element(data)):
            return not isinstance(first, Mapping) and not hasattr(first, "_fields")
        return not isinstance(first, Iterator) and replace(self, data=first).holds_baskets()

    def partitions(self, names: tuple[str, ...] = ()) -> list[TableFile]:
        """Parts of the files, in order, that other processes can each read. No row is read.

        Given the `names` of the table's columns, each part is read as having those.
        """
        files = map(table_file, shared_paths(self.data))
        return [replace(part, names=names) for file in files for part in file.split(PARTITION_ROWS)]

    def fingerprint(self, reading: Mapping[str, Any]) -> str:
        """A SHA-256 of the files' bytes and the keywords `reading`, but not of names or order.

        Sites store it, so the same files and keywords must give the same text in every release.
        """
        digests, named = [], set(named_paths(self.data) or ())
        for part in self.parts():
            digest = "+".join(map(_file_digest, [part.path, *part.companions()]))
            # A file that is named by itself keeps the digest that sites have stored for it.
            if part.path not in named and (partition := partition_of(part.path)):
                digest += json.dumps(partition)
            digests.append(digest)
        summary = json.dumps([sorted(digests), reading], sort_keys=True)
        return hashlib.sha256(summary.encode()).hexdigest()

    def code_book(self) -> dict[str, tuple[str, ...]]:
        """The labels that the files declare for each column, in the order of their codes."""
        found: dict[str, tuple[str, ...]] = {}
        for part in self.parts() if named_paths(self.data) else ():
            for name, labels in part.code_book().items():
                name = find_name(name, list(found)) or name
                found[name] = tuple(dict.fromkeys((*found.get(name, ()), *labels)))
        return found


def _file_digest(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

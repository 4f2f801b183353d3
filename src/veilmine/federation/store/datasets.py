"""A shared data set: which files it is, how they are read, and which version of them this is."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec

from veilmine._runtime.documents import Format, Record
from veilmine.data.schema.domain import with_missing
from veilmine.errors import InputError, NoRowsError, as_written, held_warnings
from veilmine.federation.store.documents import Label, Name, checked_name
from veilmine.federation.store.local_names import LocalNames
from veilmine.federation.store.policy import PolicyError
from veilmine.io.locations.paths import (
    check_readable,
    dataset_files,
    named_paths,
    paths_of,
    rereadable_files,
)
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions
from veilmine.series.read.series_options import SeriesOptions

SERIES_COLUMNS = frozenset({"value", "time", "series_id", "wide"})
MAX_ROWS = 10**6


class Dataset(Record, frozen=True):
    """A shared data set. `reading` has the keywords of `SeriesOptions.of` that the owner gave.

    `files` may name folders and patterns, which each run expands anew.
    """

    name: Name
    files: tuple[str, ...]
    reading: dict[str, Any]
    variable: Label
    unit: Label | None
    allow_exact_counts: bool
    person: Label | None = None
    """The column that says whose a row is. Private runs then protect whole persons."""
    max_rows: Annotated[int, msgspec.Meta(ge=1, le=MAX_ROWS)] | None = None
    """The most rows that one person counts as, whatever a run asks for."""
    local_names: LocalNames = msgspec.field(default_factory=LocalNames)
    header: tuple[str, ...] = ()
    """The names that the files' header had when they were shared. Private runs find it by them."""

    def __post_init__(self) -> None:
        SeriesOptions.of(**self.reading)
        local = self.local_names.local(self.agreed_person or "")
        if self.person and not self.holds_baskets and not find_name(self.person, [local or ""]):
            raise InputError(
                f"`--rename` gives the name of `--person {self.person!r}` to another column."
            )

    @classmethod
    def of(
        cls,
        name: str,
        data: Any,
        reading: Mapping[str, Any],
        *,
        rename: Any = None,
        recode: Any = None,
        **described: Any,
    ) -> Self:
        checked_name("data set", name)
        described["local_names"] = LocalNames.of(rename, recode, baskets=_are_baskets(reading))
        named = named_paths(data) or dataset_files(data)
        paths = rereadable_files(
            paths_of(named),
            if_database="A site cannot tell when the rows of a database have changed.",
            otherwise="A site reads its data anew for each run. Save it, and share the file.",
        )
        options = SeriesOptions.of(**reading).reading
        if options.row_weight is not None:
            raise InputError("Sites count every row as one, so they cannot take `--row-weight`.")
        # A run brings its own schema, so all that counts of this one is what it calls missing.
        kept = {**reading, "schema": None, "missing": with_missing(options).missing}
        unsaid = ReadOptions(header=None)
        given = {key: value for key, value in kept.items() if value != getattr(unsaid, key, None)}
        files = list(dict.fromkeys(str(Path(path).absolute()) for path in named or ()))
        try:
            fields = {"name": name, "files": files, "reading": given, **described}
            fields["header"] = [] if _are_baskets(reading) else _header_in(paths, options)
            return msgspec.convert(msgspec.to_builtins(fields), cls)
        except (msgspec.ValidationError, TypeError) as error:
            raise InputError(f"Cannot share {name}: {as_written(error)}.") from None

    @property
    def fixes_columns(self) -> bool:
        """Whether the owner has said what the series are, so that a run may not."""
        return bool(self.reading.keys() & SERIES_COLUMNS)

    @property
    def holds_baskets(self) -> bool:
        """Only the owner may say so: a table that is read as baskets would show all its columns."""
        return _are_baskets(self.reading)

    @property
    def row_unit(self) -> Literal["person", "basket", "row"]:
        """What a private run on a table or baskets protects."""
        return "person" if self.person else "basket" if self.holds_baskets else "row"

    @property
    def agreed_person(self) -> str | None:
        return self.person and self.local_names.agreed(self.person)

    def paths(self) -> list[str]:
        """Return the files that the data set has now, each once."""
        return list(dict.fromkeys(paths_of(self.files) or ()))

    def overlaps(self, other: Self) -> bool:
        """Return whether the two have a file in common."""
        with suppress(InputError):  # A folder may have been emptied since it was shared.
            return bool({*self.paths()} & {*other.paths()})
        return False

    def series_options(self, chosen: Mapping[str, Any]) -> SeriesOptions:
        """Return the owner's reading options, and a run's `chosen` ones where those are silent."""
        if self.fixes_columns:
            chosen = {key: value for key, value in chosen.items() if key not in SERIES_COLUMNS}
        own = {key: self._local(value) for key, value in chosen.items() if key in SERIES_COLUMNS}
        # Without a header on record, only the owner's own flags may mark one.
        marking = self.header or (None if self.fixes_columns else ())
        return SeriesOptions.of(**{**chosen, **own, **self.reading}, header_names=marking)

    def person_bound(self, asked: int) -> int:
        """Return the rows that a person counts as here, in a run whose noise covers `asked`."""
        return min(asked, self.max_rows or asked)

    def table_keywords(self) -> dict[str, Any]:
        known = ReadOptions.options()
        keywords = {key: value for key, value in self.reading.items() if key in known}
        return keywords | {"header_names": None if self.holds_baskets else self.header}

    def files_with_rows(self, options: ReadOptions) -> list[str]:
        """Return the files that are not empty: a site that has nothing yet may take part."""
        from veilmine.io.layout.exact.reading import read_table

        def is_empty(path: str) -> bool:
            try:
                with held_warnings():
                    return Path(path).stat().st_size < 2**16 and not list(read_table(path, options))
            except InputError as error:
                return isinstance(error, NoRowsError)

        return [path for path in self.paths() if not is_empty(path)]

    def fingerprint(self) -> str:
        """Return the SHA-256 of the files' bytes and of how they are read, not of their names."""
        from veilmine.io.source import TableSource

        names = {"local_names": msgspec.to_builtins(self.local_names)} if self.local_names else {}
        return TableSource(self.files).fingerprint(self.reading | names)

    @contextmanager
    def pinned(self) -> Iterator[str]:
        """Yield the fingerprint of what the block reads from the files."""
        before = self._stamps()
        yield self.fingerprint()
        if self._stamps() != before:
            raise PolicyError("Its data changed while it was being read. Try again.")

    def _local(self, columns: Any) -> Any:
        if isinstance(columns, list | tuple):
            return tuple(map(self._local, columns))
        return (isinstance(columns, str) and self.local_names.local(columns)) or columns

    def _stamps(self) -> dict[str, tuple[int, ...]]:
        stamps: dict[str, tuple[int, ...]] = {}
        for path in self.paths():
            check_readable(path)
            facts = Path(path).stat()
            stamps[path] = (facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
        return stamps


def _are_baskets(reading: Mapping[str, Any]) -> bool:
    return bool(reading.get("baskets") or reading.get("item"))


def _header_in(paths: Iterable[str], options: ReadOptions) -> list[str]:
    """Return the header of the first file that can be read. Runs report the others."""
    from veilmine.io.layout.exact.scan import header_of

    for path in paths:
        with suppress(InputError), held_warnings():
            return header_of(path, options)
    return []


DATASET = Format(
    Dataset,
    "data set",
    "veilmine-dataset",
    version=2,
    upgrades={1: dict},
    decode=msgspec.json.decode,
)

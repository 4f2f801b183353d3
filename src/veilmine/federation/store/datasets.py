"""A shared data set: which files it is, how they are read, and which version of them this is."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec

from veilmine._runtime.documents import Format, Record
from veilmine.checks import as_texts
from veilmine.errors import InputError, NoRowsError, held_warnings
from veilmine.federation.store.documents import Label, Name
from veilmine.federation.store.local_names import LocalNames
from veilmine.federation.store.policy import PolicyError, PrivacyUnit
from veilmine.guarantee.options import MAX_ROWS
from veilmine.guarantee.provenance import Period
from veilmine.io.locations.paths import check_readable, paths_of
from veilmine.io.names import find_name, name_key
from veilmine.io.options import ReadOptions
from veilmine.series.read.series_options import SeriesOptions

_HEADER_BYTES = 256  # Unrelated files that have no row yet may well be equal.
_OWNERS = {"value", "time", "series_id", "date_order", "timezone", "person", "privacy_unit", "item"}
"""The options of a run that only check what the owner has said."""
_KINDS = {"table": "a table", "baskets": "baskets", "series": "series", "events": "events"}
_WERE_EMPTY = "Its files were empty when they were shared. Its owner can share them again."
_TO_SHARE = {
    "table": "To share a table, give 'veilmine site share' --privacy-unit row or --person.",
    "series": "To share series, give 'veilmine site share' --value, and any --series-id.",
    "events": "To share events, give 'veilmine site share' --person, --time and --item.",
}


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

    kind: Literal["table", "baskets", "series", "events"] | None = None
    """What runs may take the data for. None if there was no row to tell by."""
    privacy_unit: PrivacyUnit | None = None
    """What every private run protects."""
    holds_rows: bool | None = None
    """Whether it had a row when it was shared, which partners are told. None in version 2."""

    def __post_init__(self) -> None:
        series_options(self.reading)

    def check_run(self, data: str, spec: Any) -> Any:
        """Return the kind of data of a run that this site starts, unless its options contradict."""
        kind = self.kind or data
        if data != kind and (data, kind) != ("table", "baskets"):
            raise InputError(f"{self.name} is shared as {_KINDS[kind]}. {_TO_SHARE[data]}")
        own = self.reading | {"person": self.person, "privacy_unit": self.privacy_unit}
        for name, given in spec.keywords().items():
            if name not in _OWNERS or given is None or (name, kind) == ("time", "table"):
                continue
            fixed = as_texts(own.get(name))
            if name in ("value", "time") and not fixed:
                fixed = self.header
            elif name == "privacy_unit" and kind == "series" and self.person:
                fixed = ("series",)
            known = [*fixed, *map(self.local_names.agreed, fixed)]
            if not all(find_name(each, known) for each in as_texts(given)):
                flag = name.replace("_", "-")
                raise InputError(
                    f"A run cannot choose `--{flag}`: each owner gives it to "
                    f"'veilmine site share', and {self.name} is not shared with that one here."
                )
        if getattr(spec, "max_rows", None) is not None and self.person is None:
            raise InputError(
                "`--max-rows` bounds the rows of a person. Each owner names their column in "
                "'veilmine site share --person'."
            )
        return kind

    def check_kind(self, data: str) -> None:
        """Refuse a partner's run on another kind of data than this is."""
        if (self.kind or (None if self.files_with_rows(ReadOptions()) else data)) != data:
            raise PolicyError(
                f"It shares {_KINDS[self.kind]}, and the run is on {_KINDS[data]}."
                if self.kind
                else _WERE_EMPTY
            )

    def check_unit(self, unit: str) -> None:
        """Refuse a private run that would protect something else than the owner has said."""
        if unit != self.privacy_unit:
            raise PolicyError(
                f"Its owner protects one {self.privacy_unit}, and this run one {unit}. All must "
                "agree, by --person or --privacy-unit in 'veilmine site share'."
                if self.privacy_unit
                else _WERE_EMPTY
            )

    @property
    def unit_column(self) -> str | None:
        """The column that names the unit, which a ledger keeps to."""
        column = {"basket": "basket_id", "series": "series_id"}.get(self.privacy_unit or "", "")
        return self.person or ",".join(as_texts(self.reading.get(column))) or None

    @property
    def series_unit(self) -> str:
        """What a private run on series protects. A person's readings are one series."""
        return "window" if self.privacy_unit == "window" else "series"

    def own_period(self, period: Period) -> Period:
        """Return a run's period by this site's column. No vote has a say in how that is read."""
        name, order = self.local_names.local(period.column) or "", self.reading.get("date_order")
        return Period(name, period.start, period.end, order if order in ("dmy", "mdy") else None)

    def shares(self, name: str) -> bool:
        """Return whether a column is neither left out, nor renamed, nor the one of persons."""
        options, local = self.read_options(), self.local_names.local(name)
        withheld = map(name_key, [*options.drop, *filter(None, [self.person])])
        if local is None or name_key(local) in withheld:
            return False
        return not options.columns or find_name(local, options.columns) is not None

    @property
    def holds_baskets(self) -> bool:
        """Only the owner may say so: a table that is read as baskets would show all its columns."""
        return are_baskets(self.reading)

    @property
    def agreed_person(self) -> str | None:
        return self.person and self.local_names.agreed(self.person)

    def paths(self) -> list[str]:
        """Return the files that the data set has now, each once."""
        return list(dict.fromkeys(paths_of(self.files) or ()))

    def overlaps(self, other: Self) -> bool:
        """Return whether the two have a file in common, by any path or link."""
        with suppress(InputError, OSError):  # A folder may have been emptied since it was shared.
            own, theirs = ({_stamp(path)[:2] for path in each.paths()} for each in (self, other))
            return bool(own & theirs)
        return False

    def marks(self) -> set[str]:
        """Return short hashes of each file's real path and, unless it is tiny, of its bytes."""
        marks = set()
        with suppress(InputError, OSError):
            for path in self.paths():
                marks.add(hashlib.sha256(os.fsencode(Path(path).resolve())).hexdigest()[:20])
                if (stamp := _stamp(path))[2] > _HEADER_BYTES:
                    marks.add(_content_mark(path, stamp))
        return marks

    def series_options(self) -> SeriesOptions:
        """Return the owner's options for reading series. A person's readings are one series."""
        own = {"series_id": self.person} if self.person else {}
        return series_options(own | self.reading | {"header_names": self.header or None})

    def read_options(self) -> ReadOptions:
        """Return the owner's options for reading a table, baskets or events, less any `person`."""
        own = {key: value for key, value in self.reading.items() if key in ReadOptions.options()}
        if self.kind == "events":
            time, *clock = as_texts(self.reading["time"])
            own["columns"] = time, own.pop("item"), *clock
        for key in ("columns", "drop"):
            names = as_texts(own.get(key))
            own[key] = [name for name in names if not find_name(name, [self.person or ""])]
        # A run chooses a table's columns, so those may never mark its header.
        marking = self.header if self.kind == "table" else self.header or None
        return ReadOptions(**own, header_names=marking)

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
    def unchanged(self, stamps: dict[str, Any]) -> Iterator[None]:
        """Refuse to go on if the files differ from their `stamps`, which the first call takes."""
        for path in self.paths() if not stamps else ():
            check_readable(path)
            stamps[path] = _stamp(path)
        yield
        if {path: _stamp(path) for path in self.paths()} != stamps:
            raise PolicyError("Its data changed while it was being read. Try again.")


def _stamp(path: str) -> tuple[int, ...]:
    facts = Path(path).stat()
    return facts.st_dev, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


@lru_cache(1 << 16)
def _content_mark(path: str, stamp: tuple[int, ...]) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def series_options(reading: Mapping[str, Any]) -> SeriesOptions:
    """Return the keywords of `Dataset.reading` as options, or refuse them."""
    events = "time" in reading and "item" in reading
    return SeriesOptions.of(**{k: v for k, v in reading.items() if not (events and k == "item")})


def are_baskets(reading: Mapping[str, Any]) -> bool:
    return bool(reading.get("baskets") or (reading.get("item") and "time" not in reading))


DATASET = Format(
    Dataset,
    "data set",
    "veilmine-dataset",
    version=3,
    upgrades={1: dict, 2: dict},
    decode=msgspec.json.decode,
)

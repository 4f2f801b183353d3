"""The options for reading tables and baskets. Importing this module loads no heavy package."""

import codecs
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, TypedDict

from veilmine.checks import choice, whole_number
from veilmine.errors import InputError

SchemaSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
ColumnNames: TypeAlias = str | int | Sequence[str | int]
BinCount: TypeAlias = int | Literal["auto"]
Cuts: TypeAlias = Mapping[str, Sequence[Any]]

DEFAULT_BINS = 8
MAX_BINS = 256
MAX_UNBINNED = 20
"""A numeric column with more distinct values than this is cut into bins."""
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class FileKeywords(TypedDict, total=False):
    """The keywords that read tables, baskets and series alike; see `checks.keywords`."""

    columns: Annotated[Sequence[str], (), "The columns to keep, in this order; by default all."]
    drop: Annotated[Sequence[str], (), "Columns to leave out."]
    separator: Annotated[str | None, None, 'One character, "tab" or "space"; found if not given.']
    encoding: Annotated[str, "utf-8", 'That of a text file, such as "cp1252" or "utf-16".']
    decimal: Annotated[Literal[".", ","] | None, None, "The decimal mark; found if not given."]
    skip_rows: Annotated[int | None, None, "The lines above the header; None looks for a title."]
    skip_empty_rows: Annotated[bool, False, "Leave out rows in which every cell is empty."]
    sheet: Annotated[str | None, None, "The sheet of a workbook; by default the first."]
    table: Annotated[str | None, None, "The table or view of a database."]
    query: Annotated[str | None, None, "In place of `table`: a SELECT that gives the rows."]
    missing: Annotated[Sequence[str], (), 'Texts that mark a missing value, such as "?".']
    categorical: Annotated[Sequence[str], (), "Columns whose values are labels, even if numbers."]


class ReadKeywords(FileKeywords, total=False):
    """The keywords that read a table or baskets: the fields of `ReadOptions`."""

    header: Annotated[bool | None, True, "False if the first row is data; columns are then c1, c2."]
    bins: Annotated[BinCount, 8, 'The most bins of a numeric column; "auto" goes by the data.']
    cuts: Annotated[Cuts | None, None, 'Where the bins of a column begin, as in {"age": [18, 65]}.']
    schema: Annotated[SchemaSource | None, None, "A Table Schema of the columns, or its path."]
    baskets: Annotated[bool | None, None, "Each row is a set of items; None goes by the data."]
    basket_id: Annotated[str | None, None, "For one item a row: the column that names the basket."]
    item: Annotated[str | None, None, "With `basket_id`, the column that holds the item."]
    row_weight: Annotated[str | None, None, "The column of survey weights. It is not mined."]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table or baskets. Lists of names become tuples; one string is one name."""

    columns: Sequence[str] = ()
    """The columns to keep, in this order; all of them if empty."""
    drop: Sequence[str] = ()
    header: bool | None = True
    """False names the columns c1, c2, ...; None does so if the first row holds a number."""
    header_names: Sequence[str] | None = None
    """For a private run, the names that mark the header, if the columns asked for must not.

    Whoever chooses those names could otherwise have a row taken for the header.
    """
    separator: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    """The decimal mark, "." or ","; naming it also lets the other one separate thousands."""
    skip_rows: int | None = None
    """The lines above the header; None looks for a title."""
    skip_empty_rows: bool = False
    sheet: str | None = None
    table: str | None = None
    query: str | None = None
    missing: Sequence[str] = ()
    categorical: Sequence[str] = ()
    bins: BinCount = DEFAULT_BINS
    cuts: Cuts | None = None
    schema: SchemaSource | None = None
    baskets: bool | None = None
    """None takes lists of lists and all-boolean frames for baskets, and files for tables."""
    basket_id: str | None = None
    item: str | None = None
    row_weight: str | None = None

    def __post_init__(self) -> None:
        for name in ("columns", "drop", "missing", "categorical"):
            object.__setattr__(self, name, as_texts(getattr(self, name)))
        if self.row_weight is not None:
            object.__setattr__(self, "row_weight", str(self.row_weight))
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        try:
            "".encode(self.encoding)
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"Unknown `--encoding {self.encoding!r}`. Try utf-8, cp1252, latin-1 or utf-16."
            ) from None
        if not isinstance(self.table, str | None) or not isinstance(self.query, str | None):
            raise InputError("`--table` and `--query` must be text.")
        if self.table is not None and self.query is not None:
            raise InputError("Give `--table` or `--query`, not both.")
        if self.decimal is not None:
            choice("`--decimal`", self.decimal, (".", ","))
        if self.skip_rows is not None:
            whole_number("`--skip-rows`", self.skip_rows, 0, 10**6)
        if not isinstance(self.bins, str):
            object.__setattr__(self, "bins", whole_number("`--bins`", self.bins, 2, MAX_BINS))
        elif self.bins != "auto":
            raise InputError(f"`--bins` must be a whole number or auto, not {self.bins!r}.")
        if not isinstance(self.cuts, Mapping | None):
            raise InputError('cuts must give each column its numbers, as in {"age": [18, 65]}.')
        given = (self.cuts or {}).items()
        cuts = {str(name): cut_points(own, f"`--cuts` of {name!r}") for name, own in given}
        object.__setattr__(self, "cuts", cuts or None)
        if (self.basket_id is None) != (self.item is None):
            raise InputError(
                "`--basket-id` and `--item` go together: name the column that tells baskets apart "
                "and the column that holds the items."
            )
        if self.baskets is False and self.item is not None:
            raise InputError("baskets=False contradicts basket_id and item. Leave one out.")


def refuse_cuts_of_baskets(options: ReadOptions) -> None:
    if options.cuts:
        raise InputError("`--cuts` is for the numbers of a table, and baskets have none. Drop it.")


def cut_points(given: Any, what: str) -> tuple[float, ...]:
    """One finite number or several, in rising order and each once."""
    points = {_cut_point(text) + 0.0 for text in as_texts(given)}
    if not 0 < len(points) < MAX_BINS or not all(abs(point) < 1e300 for point in points):
        raise InputError(
            f"{what} must be 1 to {MAX_BINS - 1} finite numbers, dates or durations, "
            f"not {given!r:.60}."
        )
    return tuple(sorted(points))


def _cut_point(text: str) -> float:
    """A number, or the seconds of a date, a time of day or a duration."""
    try:
        return float(text)
    except ValueError:
        from veilmine.io.times.scales import scale_of_bound

        scale = scale_of_bound(text)
        return scale.number(text) if scale else math.nan


def as_texts(values: object) -> tuple[str, ...]:
    """One name or several, as a tuple of text: a frame may label its columns with numbers."""
    if values is None:
        return ()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (str(values),)
    return tuple(str(value) for value in values)


def _separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(str(given).lower(), str(given))
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(
            f"`--separator` must be one character such as ';', or 'tab' or 'space', not {given!r}."
        )
    return separator

"""The options for reading tables and baskets. Importing this module loads no heavy package."""

import codecs
import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from veilmine.checks import as_texts, whole_number
from veilmine.errors import InputError
from veilmine.spec import Spec, option, whole

SchemaSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
ColumnNames: TypeAlias = str | int | Sequence[str | int]
BinCount: TypeAlias = int | Literal["auto"]
Cuts: TypeAlias = Mapping[str, Sequence[Any]]

DEFAULT_BINS = 8
MAX_BINS = 256
MAX_UNBINNED = 20
"""A numeric column with more distinct values than this is cut into bins."""
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _separator(flag: str, given: str) -> str:
    separator = _SEPARATOR_NAMES.get(str(given).lower(), str(given))
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(
            f"{flag} must be one character such as ';', or 'tab' or 'space', not {given!r}."
        )
    return separator


def _encoding(flag: str, given: str) -> str:
    try:
        "".encode(given)
        return codecs.lookup(given).name
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"Unknown `--encoding {given!r}`. Try utf-8, cp1252, latin-1 or utf-16."
        ) from None


def _bins(flag: str, given: Any) -> BinCount:
    if not isinstance(given, str):
        return whole_number(flag, given, 2, MAX_BINS)
    if given != "auto":
        raise InputError(f"{flag} must be a whole number or auto, not {given!r}.")
    return "auto"


def _parse_bins(flag: str, text: str) -> int | str:
    return int(text) if text.isdecimal() and len(text) < 20 else text.lower()


def _cuts(flag: str, given: Any) -> Cuts | None:
    if not isinstance(given, Mapping):
        raise InputError('cuts must give each column its numbers, as in {"age": [18, 65]}.')
    return {str(key): cut_points(own, f"{flag} of {key!r}") for key, own in given.items()} or None


def _parse_cuts(flag: str, given: Sequence[str]) -> Cuts:
    """The cut points of each `COLUMN=A,B,...`; those of a column named twice add up."""
    texts: dict[str, list[str]] = {}
    for each in given:
        name, _, points = each.rpartition("=")
        if not name.strip():
            raise InputError(f"Write {flag} as COLUMN=A,B,..., such as age=18,65, not {each!r}.")
        texts.setdefault(name.strip(), []).extend(points.split(","))
    return texts


class ColumnOptions(Spec, heading="Columns"):
    """Which columns to use."""

    columns: Sequence[str] = option((), "A,B", "Keep only these columns, in this order.")
    drop: Sequence[str] = option((), "A,B", "Leave these columns out.")


class SchemaOption(Spec, heading="Columns"):
    schema: SchemaSource | None = option(
        None, "FILE", "A Frictionless Table Schema of the public categories, bounds or items."
    )


class BinOptions(SchemaOption):
    """Which values the columns can take."""

    bins: BinCount = option(
        DEFAULT_BINS,
        "N|auto",
        "The most bins of a numeric column; auto goes by the data.",
        _bins,
        parse=_parse_bins,
    )
    cuts: Cuts | None = option(
        None,
        "COLUMN=A,B",
        'Start the bins of a column at these numbers; in Python, {"age": [18, 65]}.',
        _cuts,
        parse=_parse_cuts,
        many=True,
    )


class FileOptions(ColumnOptions, heading="Reading"):
    """How a file is laid out, whether it holds a table, baskets or series."""

    header: bool | None = option(True, "", "With `--no-header`, the columns are c1, c2, ...")
    """None takes the first row for data if it holds a number."""
    separator: str | None = option(
        None, "CHAR", "Between cells: one character, tab or space. Default: found.", _separator
    )
    encoding: str | None = option(
        None,
        "NAME",
        "Such as cp1252 or utf-16. Default: utf-8, or what the file states.",
        _encoding,
    )
    decimal: Literal[".", ","] | None = option(
        None, ".|,", "The decimal mark; the other one may then separate thousands."
    )
    skip_rows: int | None = option(
        None, "N", "The lines above the header. Default: found.", whole(0, 10**6)
    )
    skip_empty_rows: bool = option(False, "", "Do not count rows whose cells are all empty.")
    sheet: str | None = option(None, "NAME", "The sheet of a workbook. Default: the first.")
    table: str | None = option(None, "NAME", "The table or view to read from a database.")
    query: str | None = option(None, "SQL", "In place of `--table`: a SELECT that gives the rows.")
    missing: Sequence[str] = option((), "TOKEN", "Read this value, such as NA, as an empty cell.")
    categorical: Sequence[str] = option((), "A,B", "These columns hold labels, even if numbers.")

    def _check(self) -> None:
        if not isinstance(self.table, str | None) or not isinstance(self.query, str | None):
            raise InputError("`--table` and `--query` must be text.")
        if self.table is not None and self.query is not None:
            raise InputError("Give `--table` or `--query`, not both.")


class HierarchyOptions(Spec, heading="Baskets and weights"):
    hierarchy: Any = option(
        None, "FILE", "A table of items and their ever wider groups, which are then mined too."
    )
    level: str | None = option(
        None, "COL", "Replace each item by its value in this column of the `--hierarchy`."
    )

    def _check(self) -> None:
        if self.level is not None and self.hierarchy is None:
            raise InputError("`--level` names a column of a `--hierarchy`. Give that too.")


class DateOrder(Spec, heading="Reading"):
    date_order: Literal["dmy", "mdy", "ymd"] | None = option(
        None, "dmy|mdy|ymd", "How to read dates such as 01/02/2024."
    )


def one_or_several(flag: str, given: Any) -> str | tuple[str, ...] | None:
    """A column's name, or a tuple if there are several."""
    names = tuple(dict.fromkeys(as_texts(given)))
    return names[0] if len(names) == 1 else names or None


class ReadOptions(
    HierarchyOptions, BinOptions, DateOrder, FileOptions, heading="Baskets and weights"
):
    """How to read a table or baskets."""

    baskets: bool | None = option(
        None, "", "Each row is a basket: items between commas, or spaces as in FIMI and SPMF."
    )
    """None takes lists of lists and all-boolean frames for baskets, and files for tables."""
    basket_id: str | Sequence[str] | None = option(
        None,
        "A,B",
        "In a table of one item a row: the basket's columns.",
        one_or_several,
        many=True,
    )
    item: str | None = option(None, "COL", "In a table of one item a row: the item's column.")
    row_weight: str | None = option(
        None, "COL", "Weigh each row by this column, which is not mined.", lambda _, name: str(name)
    )
    groups: Sequence[str] = option(
        (),
        "A,B",
        "Columns of order lines that join their basket as the item COLUMN=value, as those in "
        "`--target`, `--given` and `--adjust` do unasked.",
    )
    period: Any = None
    """A `Period` or its text: only the rows inside are read."""
    columns_from: str | None = None
    """What named the `columns`, for a message, if `--columns` did not."""
    header_names: Sequence[str] | None = None
    """For a private run, the names that mark the header, if the columns asked for must not.

    Whoever chooses those names could otherwise have a row taken for the header.
    """

    @property
    def basket_key(self) -> str | None:
        """The columns that tell baskets apart, as a guarantee names them."""
        return ",".join(as_texts(self.basket_id)) or None

    def _check(self) -> None:
        of_events = self.basket_id is None and getattr(self, "time", None)
        if (self.basket_id is None) != (self.item is None) and not of_events:
            raise InputError(
                "`--basket-id` and `--item` go together: name the column that tells baskets apart "
                "and the column that holds the items."
            )
        if self.baskets is False and self.item is not None:
            raise InputError(
                "`--no-baskets` contradicts `--basket-id` and `--item`. Leave one out."
            )


class ClusterOptions(Spec, heading="Scale"):
    scheduler: Any = option(
        None,
        "ADDRESS|local",
        "Read the files on this Dask cluster, or start one here. In Python it may be a "
        "`distributed.Client`, and a Dask frame needs none.",
    )


class JoiningOptions(ReadOptions):
    """Reading in which order lines bring along the columns that other options name."""

    def _check(self) -> None:
        if self.item is not None:
            named = (getattr(self, name, None) for name in ("target", "given", "adjust"))
            self._set(groups=columns_in(self.groups, *named))


def columns_in(*named: Any) -> tuple[str, ...]:
    """The columns that these options' values may name: what stands before each item's sign."""
    texts = (text for value in named for text in as_texts(value))
    return tuple(dict.fromkeys(re.split("!?=|<|>", text)[0].strip() for text in texts))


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

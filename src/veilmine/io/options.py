"""The choices that say how data is read. Importing this module loads no heavy package."""

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

from veilmine.errors import InputError

SchemaSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

MAX_BINS = 256
MAX_UNBINNED = 20
"""A numeric column with more distinct values than this is cut into bins."""
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions`, for functions that take `**reading`."""

    columns: Sequence[str]
    drop: Sequence[str]
    header: bool | None
    separator: str | None
    encoding: str
    decimal: str | None
    skip_rows: int | None
    skip_empty_rows: bool
    sheet: str | None
    missing: Sequence[str]
    categorical: Sequence[str]
    bins: int
    schema: SchemaSource | None
    baskets: bool | None
    basket_id: str | None
    item: str | None


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table or baskets. Lists of names become tuples; one string is one name."""

    columns: Sequence[str] = ()
    """The columns to keep, in this order; all of them if empty."""
    drop: Sequence[str] = ()
    header: bool | None = True
    """False names the columns c1, c2, ...; None does so if the first row holds a number."""
    separator: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    """The decimal mark, "." or ","; naming it also lets the other one separate thousands."""
    skip_rows: int | None = None
    """The lines above the header; None looks for a title."""
    skip_empty_rows: bool = False
    sheet: str | None = None
    missing: Sequence[str] = ()
    categorical: Sequence[str] = ()
    bins: int = 8
    schema: SchemaSource | None = None
    baskets: bool | None = None
    """None takes lists of lists and all-boolean frames for baskets, and files for tables."""
    basket_id: str | None = None
    item: str | None = None

    def __post_init__(self) -> None:
        for name in ("columns", "drop", "missing", "categorical"):
            object.__setattr__(self, name, _texts(getattr(self, name)))
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        try:
            "".encode(self.encoding)
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"Unknown --encoding {self.encoding!r}. Try utf-8, cp1252, latin-1 or utf-16."
            ) from None
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None and not _whole(self.skip_rows, 0, 10**6):
            raise InputError(f"--skip-rows must be from 0 to 1000000, not {self.skip_rows!r}.")
        if not _whole(self.bins, 2, MAX_BINS):
            raise InputError(
                f"--bins must be a whole number from 2 to {MAX_BINS}, not {self.bins!r}."
            )
        if (self.basket_id is None) != (self.item is None):
            raise InputError(
                "--basket-id and --item go together: name the column that tells baskets apart "
                "and the column that holds the items."
            )
        if self.baskets is False and self.item is not None:
            raise InputError("baskets=False contradicts basket_id and item. Leave one out.")


def _texts(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (str(values),)
    return tuple(str(value) for value in values)


def _whole(value: Any, least: int, most: int) -> bool:
    return hasattr(value, "__index__") and bool(least <= value <= most)


def _separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(str(given).lower(), str(given))
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(
            f"--separator must be one character such as ';', or 'tab' or 'space', not {given!r}."
        )
    return separator

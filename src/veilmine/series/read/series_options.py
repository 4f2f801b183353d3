"""The choices that say how a table becomes series. They are local: sites do not share them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from veilmine.errors import InputError
from veilmine.io.options import ReadKeywords, ReadOptions
from veilmine.series.read.date_formats import DATE_ORDERS


class SeriesKeywords(ReadKeywords, total=False):
    """The arguments of `SeriesOptions.of`, for functions that take `**reading`."""

    value: str | Sequence[str] | None
    time: str | Sequence[str] | bool | None
    series_id: str | None
    date_order: str | None
    timezone: str | None


@dataclass(frozen=True, kw_only=True)
class SeriesOptions:
    """Columns that are not named are found, where that leaves no doubt."""

    value: str | Sequence[str] | None = None
    """Several columns are several series."""
    time: str | Sequence[str] | bool | None = None
    """One column, or a date and a time of day; False takes the rows in their order."""
    series_id: str | None = None
    date_order: str | None = None
    timezone: str | None = None
    """The zone by whose clock timestamps that carry an offset are read."""
    forgiving: bool = False
    """An unreadable reading is missing, and a row with an unreadable time is left out. Under
    differential privacy no cell may stop the run, or change how other rows are read."""
    reading: ReadOptions = field(default_factory=lambda: ReadOptions(header=None))

    def __post_init__(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"--date-order must be dmy, mdy or ymd, not {self.date_order!r}.")

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Sort flat keywords into those for series and those for the file reader."""
        own = SeriesKeywords.__annotations__.keys() - ReadKeywords.__annotations__.keys()
        chosen = {name: keywords.pop(name) for name in own & keywords.keys()}
        keywords.setdefault("header", None)
        if chosen.get("series_id"):  # An id such as 1,234 is a label, not a number to rewrite.
            keywords.setdefault("categorical", chosen["series_id"])
        return cls(**chosen, reading=ReadOptions(**keywords))

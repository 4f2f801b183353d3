"""The options for reading series from a table. They are local: sites do not share them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self, TypedDict

from veilmine.checks import choice
from veilmine.io.options import FileKeywords, ReadOptions
from veilmine.io.times.date_formats import DATE_ORDERS


class SeriesColumnKeywords(TypedDict, total=False):
    """The keywords that find the series in a table."""

    value: Annotated[str | Sequence[str] | None, None, "The column of readings, or several."]
    time: Annotated[
        str | Sequence[str] | bool | None,
        None,
        "The column of timestamps, or of dates and of times; False takes the rows in their order.",
    ]
    series_id: Annotated[str | None, None, "The column that tells the series apart."]
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, None, "How to read 01/02/03."]
    timezone: Annotated[str | None, None, "The clock for timestamps that carry an offset."]


class SeriesKeywords(FileKeywords, SeriesColumnKeywords, total=False):
    """The keywords that read series: the arguments of `SeriesOptions.of`."""

    header: Annotated[bool | None, None, "False if the first row is data; None goes by that row."]


@dataclass(frozen=True, kw_only=True)
class SeriesOptions:
    """How a table becomes series. Columns that are not named are found, if beyond doubt."""

    value: str | Sequence[str] | None = None
    """Several columns are several series."""
    time: str | Sequence[str] | bool | None = None
    """One column, or a date and a time of day; False takes the rows in their order."""
    series_id: str | None = None
    date_order: str | None = None
    timezone: str | None = None
    """The zone by whose clock timestamps that carry an offset are read."""
    any_day_order: bool = False
    """For a private run: nothing depends on the order of the days, so day and month may swap."""
    reading: ReadOptions = field(default_factory=lambda: ReadOptions(header=None))

    def __post_init__(self) -> None:
        if self.date_order is not None:
            order = choice("--date-order", self.date_order, DATE_ORDERS)
            object.__setattr__(self, "date_order", order)

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Sort flat keywords into those for series and those for the file reader."""
        own = SeriesColumnKeywords.__annotations__.keys()
        chosen = {name: keywords.pop(name) for name in own & keywords.keys()}
        keywords.setdefault("header", None)
        if chosen.get("series_id"):  # An id such as 1,234 is a label, not a number to rewrite.
            keywords.setdefault("categorical", chosen["series_id"])
        return cls(**chosen, reading=ReadOptions(**keywords))

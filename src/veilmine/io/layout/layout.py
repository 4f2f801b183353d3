"""`Layout`: how a table or baskets are read. A field that is None is still open."""

import math
from typing import Literal, TypeAlias

import msgspec

from veilmine.io.names import find_name
from veilmine.io.times.scales import Scale

ColumnKind: TypeAlias = Literal[
    "text", "integer", "number", "date", "datetime", "yearmonth", "time", "duration"
]
UNNAMED = "(unnamed)"
"""The first column of a table whose names are still to be found. It has all keys and cells."""
ANSWERS = 32
"""The most answers that a question has."""
BASKET_QUESTIONS = 4
NOISE_MARGIN = 5.0
"""The deviations by which a tally must rise above its noise to count as evidence."""


class ColumnLayout(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a column holds, and how its cells are spelled."""

    name: str
    kind: ColumnKind | None = None
    mark: Literal[".", ","] | None = None
    """The decimal mark. While it is open, each number is read by its own spelling."""
    order: Literal["dmy", "mdy"] | None = None
    decimals: int | None = None
    """The most digits after the mark that many numbers have, up to three."""
    latest_year: int | None = None
    """A year of two digits is not later than this."""
    labels: tuple[str, ...] = ()
    """Listed values, which stay as they are written."""
    as_written: bool = False
    stored: ColumnKind | None = None
    """What the column's type says, which holds unless the votes say more."""

    @property
    def scale(self) -> Scale | None:
        """The scale of a column of dates, times of day or durations."""
        return Scale.of(self.kind, self.order)


class Layout(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a source is read. It holds what is public and what the votes decided, and no row."""

    columns: tuple[ColumnLayout, ...] = ()
    weight: ColumnLayout | None = None
    separator: str | None = None
    keyed: bool = False
    """Whether each row names its own cells, as in JSON Lines."""
    headless: bool = False
    """Whether the options alone name the columns, so that the rows may have others."""
    doubted: bool = False
    """Whether nothing but its place says that the first line is a header."""
    unit_open: bool = False
    """Whether nobody has said whom the run protects, which takes data with no further column."""
    in_period: bool = False
    totals: bool = True
    """Whether a row such as `Total,60` is left out. Where many are so, it is a label."""
    baskets: bool = False
    listed: bool = False
    """Whether the items are public."""
    order_lines: bool = False
    form: Literal["names", "numbers", "matrix", "joined"] | None = None
    """Whether the cells of a basket are its items, flags and quantities, or one lists them all."""
    place: int = 0
    """The cell that lists the items."""
    width: int | None = None
    """If lines of baskets have a header, their number of cells modulo `ANSWERS`."""
    units: float = 0
    """The number of units that voted, with the noise of the votes."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def unnamed(self) -> bool:
        return UNNAMED in self.names

    def column(self, name: str) -> ColumnLayout | None:
        """The column of that name, in any letter case."""
        found = find_name(name, self.names)
        return None if found is None else self.columns[self.names.index(found)]

    @property
    def voted_columns(self) -> tuple[ColumnLayout, ...]:
        return (*self.columns, *filter(None, [self.weight]))

    @property
    def questions(self) -> int:
        """What each unit answers: what its row is, what each cell is, and how its basket is."""
        return 1 + len(self.voted_columns) + BASKET_QUESTIONS * self.baskets

    @property
    def norm(self) -> float:
        """The most that one unit moves the tallies, in L2: it gives one answer to each question."""
        return math.sqrt(self.questions)

"""The columns that a model knows, their values, and the integer codes that stand for them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from veilmine._runtime.arrays import Ints, starts_of
from veilmine.data.binning import Bins
from veilmine.errors import InputError
from veilmine.io.names import match_name
from veilmine.io.times.scales import Scale

EMPTY = 0
PRESENT = 1
OTHER = "(other)"
UNKNOWN = "NA", "N/A", "#N/A", "NULL", "?", "."
"""What R, Excel, SQL and SAS write for an empty cell. As an outcome, each counts as one."""
MAX_COLUMNS = 2_000
MAX_CATEGORIES = 5_000


def stated_values(labels: Iterable[str]) -> list[str]:
    """The labels that are neither `UNKNOWN` nor `OTHER`."""
    return [label for label in labels if label != OTHER and label.upper() not in UNKNOWN]


def too_many_categories(name: str, count: int) -> InputError:
    return InputError(
        f"Column {name!r} has {count:,} categories; the limit is {MAX_CATEGORIES:,}. Leave it out "
        "with `--drop`, or group its values first."
    )


@dataclass(frozen=True, eq=False)
class Column:
    """A column's codes: 0 is an empty cell, then come any bins, then the categories.

    A `closed` column takes no new categories: its last one, `OTHER`, stands for all the rest.
    A `pooled` one ends in `OTHER` too, but a value that becomes frequent gets its own category.
    """

    name: str
    categories: tuple[str, ...] = ()
    bins: Bins | None = None
    closed: bool = False
    pooled: bool = False

    @property
    def scale(self) -> Scale | None:
        """The scale of its bins, if they hold dates, times of day or durations."""
        return None if self.bins is None else self.bins.scale

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The text of each code from 1 on."""
        return (self.bins.labels if self.bins else ()) + self.categories

    @property
    def filled(self) -> list[bool]:
        """For each code, whether it is neither the empty cell nor `UNKNOWN`."""
        return [False, *(label.upper() not in UNKNOWN for label in self.labels)]

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each label."""
        return {label: code for code, label in enumerate(self.labels, start=1)}

    @property
    def size(self) -> int:
        """The number of codes, the empty cell's included."""
        return len(self.categories if self.bins is None else self.labels) + 1


@dataclass(frozen=True, eq=False)
class Domain:
    """The columns of a table, or for `baskets` one column per item, either empty or present."""

    columns: tuple[Column, ...]
    baskets: bool = False

    @classmethod
    def of_items(cls, items: list[str]) -> "Domain":
        return cls(tuple(Column(item, (item,)) for item in items), baskets=True)

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(column.size for column in self.columns)

    @cached_property
    def starts(self) -> Ints:
        """Where each column begins in a flat vector with an entry for every code."""
        return starts_of(self.sizes)

    @cached_property
    def items(self) -> dict[str, tuple[int, int]]:
        """The column and code of each item."""
        return {
            self.item(index, code): (index, code)
            for index, column in enumerate(self.columns)
            for code in range(1, column.size)
        }

    def item(self, column: int, code: int) -> str:
        """The text of an item: `column=value`, or a basket item's bare name."""
        known = self.columns[column]
        return known.name if self.baskets else f"{known.name}={known.labels[code - 1]}"

    def index(self, name: str) -> int:
        """The position of a column; letter case matters only where it tells two apart."""
        what = "item" if self.baskets else "column"
        return self.names.index(match_name(name, self.names, what=what))

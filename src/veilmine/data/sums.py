"""What a learner may ask of data that it does not hold: views of the units, and sums over them.

Views and queries are frozen dataclasses of plain values and arrays, made from public facts and
earlier answers. They can therefore be sent to a worker or a site, which knows them by class name.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar, get_type_hints

from veilmine._runtime.arrays import Ints
from veilmine.io.options import ReadOptions

T = TypeVar("T")
U_contra = TypeVar("U_contra", contravariant=True)
V_co = TypeVar("V_co", covariant=True)

MAX_CELLS = 1 << 21
"""In the answer to one query of a table or baskets."""


class Parts(ABC):
    """Units in several parts, each of whole units, that need not be in this process's memory."""

    @abstractmethod
    def mapped(self, function: Callable[[Any], Any]) -> "Parts":
        """Return the parts that the function makes of these."""

    @abstractmethod
    def added(self, function: Callable[[Any], T], add: Callable[[T, T], T]) -> T:
        """Return the sum of the function's values on the parts. There is always one part."""


@dataclass(frozen=True, eq=False)
class Source:
    """The table or baskets of one holder: all the data, a part with whole units, or a site's."""

    data: Any
    options: ReadOptions
    person: str | None = None
    max_rows: int | None = None
    """An owner's cap on the rows that a person counts as, whatever a view asks for."""
    parts: Parts | None = None
    """If set, the rows are these `Bounded` sources, and `data` tells only what was declared."""


@dataclass(frozen=True, eq=False)
class Bounded(Generic[V_co]):
    """Rows of which one unit's weights sum to at most `bound` rows of `row_weight` each.

    Both numbers must follow from public facts, so that every holder has the same.
    """

    rows: V_co
    bound: int = 1
    row_weight: int = 1


class Portable:
    """The base of all that can be sent to a holder of data."""

    named: ClassVar[dict[str, type["Portable"]]] = {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        Portable.named[cls.__name__] = cls


class View(Portable, ABC, Generic[U_contra, V_co]):
    """A way to read or recode units. What one becomes may not depend on any other."""

    @abstractmethod
    def apply(self, units: U_contra) -> V_co | Bounded[V_co]:
        """Return the new units. Unless they come `Bounded`, they keep the bounds of the old."""

    def fits(self, units: U_contra) -> bool:
        """Return whether a view from elsewhere may be applied, by what is public of the units."""
        return True

    def needs(self) -> Sequence[str]:
        """Return the columns of a `Source` that are read, for a site to check that it has them."""
        return ()


class Query(Portable, ABC, Generic[U_contra]):
    """A vector for each row."""

    @property
    @abstractmethod
    def norm(self) -> float:
        """The most that the vector of a row of weight 1 can measure, in L2."""

    @abstractmethod
    def fits(self, rows: U_contra) -> bool:
        """Return whether a query from elsewhere has the sizes and ranges that `norm` relies on.

        Kernels check no bounds. The verdict is told, so it may use only what is public of the rows.
        """


class SumQuery(Query[U_contra]):
    """A query whose entries are public, and the same at every holder."""

    @abstractmethod
    def total(self, rows: U_contra) -> Ints:
        """Return the exact, weighted sum of the rows' vectors."""


class ExactQuery(SumQuery[U_contra]):
    """A query that one unit can move without bound, so that only an exact run may ask it."""

    @property
    def norm(self) -> float:
        return math.inf

    def fits(self, rows: U_contra) -> bool:
        return True


class KeyQuery(Query[U_contra]):
    """A query whose entries are texts of the data. Its `norm` is that of a whole unit."""

    @property
    @abstractmethod
    def most_keys(self) -> int:
        """The most scores that one unit moves."""

    @property
    def most_each(self) -> int:
        """The most that one unit moves a score."""
        return int(self.norm)

    @property
    def least(self) -> int:
        """What is taken off every score. A key that has no more is dropped before any noise."""
        return 0

    @abstractmethod
    def scores(self, rows: U_contra) -> Mapping[str, int]:
        """Return the exact sum of the units' vectors."""


def suits(asked: View[Any, Any] | Query[Any], rows: object) -> bool:
    """Return whether a view or query from elsewhere is meant for rows of this type, and fits."""
    method = next(getattr(asked, n) for n in ("apply", "total", "scores") if hasattr(asked, n))
    meant = next(iter(get_type_hints(method).values()))
    return isinstance(rows, meant) and asked.fits(rows)

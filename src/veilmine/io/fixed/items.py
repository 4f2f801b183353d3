"""The fixed rule by which a row of named cells is a basket: one-hot flags, or names of items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Flags, Ints
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import text_array
from veilmine.io.fixed.records import matches
from veilmine.io.numbers import is_number
from veilmine.io.readers.basket_arrays import PLACE_NAME, item_texts

_FLAG = r"^(?i:true|false|[01](\.0+)?(e\+00)?)$"
_FLAG_OR_QUANTITY = r"^(?i:true|false|yes|no|\d+(\.\d+)?(e[+-]?\d+)?)$"
_ABSENT = r"^(?i:false|no|0+(\.0+)?(e[+-]?\d+)?)$"


class Pairs(NamedTuple):
    """Texts, and the number of the basket that each belongs to."""

    owners: Ints
    texts: pa.Array

    @classmethod
    def of(cls, lists: pa.Array) -> "Pairs":
        lengths = numbers_of(pc.list_value_length(lists))
        return cls(np.repeat(np.arange(len(lists)), lengths), lists.flatten())

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        owners = np.concatenate([np.empty(0, np.int64), *(part.owners for part in parts)])
        texts = [item_texts(part.texts) for part in parts]
        return cls(owners, pa.concat_arrays([text_array([]), *texts]))

    def only(self, kept: Flags) -> "Pairs":
        return Pairs(self.owners[kept], self.texts.take(arrow_numbers(np.flatnonzero(kept))))

    def counts(self, chosen: Flags, baskets: int) -> Ints:
        """How many of the `chosen` texts each basket has."""
        return np.bincount(self.owners[chosen], minlength=baskets)


class PublicItems:
    """The items that a schema lists, if there is one."""

    def __init__(self, names: Sequence[str] | None) -> None:
        self.listed, self.names = names is not None, names or ()
        self.numbered = any(map(is_number, self.names))
        self._array = text_array(self.names)

    def among(self, texts: pa.Array) -> Flags:
        """Which texts are listed items."""
        return flags_of(pc.is_in(texts, self._array))

    def are_flags(self, texts: pa.Array) -> Flags:
        """Which texts say if an item is there: 0, 1, true, false, or a number that is no item."""
        return matches(texts, _FLAG_OR_QUANTITY if self.listed and not self.numbered else _FLAG)

    def of_cells(self, cells: Pairs, columns: pa.Array, baskets: int) -> Pairs:
        """The items of rows, given their clean cells and the column name of each.

        A row is one-hot if it has flags, and nothing else, in the columns that could be items.
        Any quantity is a flag in a column that is not named by a number or a place.
        """
        counted = flags_of(cells.texts.is_valid())
        if self.listed:
            counted &= self.among(columns)
        flags = self.are_flags(cells.texts)
        at = np.flatnonzero(counted & ~flags)
        names, texts = columns.take(arrow_numbers(at)), cells.texts.take(arrow_numbers(at))
        named = ~matches(names, PLACE_NAME) & ~matches(names, r"^\d+$")
        flags[at] = named & matches(texts, _FLAG_OR_QUANTITY)
        one_hot = cells.counts(counted, baskets) > 0
        one_hot &= cells.counts(counted & ~flags, baskets) == 0
        present = one_hot[cells.owners] & counted & ~matches(cells.texts, _ABSENT)
        marked = Pairs(cells.owners, columns).only(present)
        return Pairs.joined([marked, cells.only(~one_hot[cells.owners])])

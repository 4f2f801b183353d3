"""A basket's cells: what they are by themselves, and the items that they stand for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Flags, Ints
from veilmine.io.arrow import arrow_numbers, flags_of
from veilmine.io.cells import chosen, matches, text_array
from veilmine.io.csv import records as grammar
from veilmine.io.layout.columns import NOT_TEXT
from veilmine.io.layout.layout import ANSWERS, Layout
from veilmine.io.lists import coded, from_pairs, list_array, list_lengths, list_owners

PLACE_NAME = r"(?i)^(?:(?:item|product|col|column|c|v|x)[ _]?(?:\d+|\(s\))|items?|\d+)$"
"""The name of a column that may hold a basket's first item, second item and so on."""
_YES = "true|t|yes|y|x|wahr|ja|j|vrai|oui|verdadero|verdadeiro|vero|s[iíì]|sim|waar"
_NO = "false|f|no|n|falsch|nein|faux|non|falso|não|onwaar|nee"
_QUANTITY = r"\d+(?:\.\d+)?(?:e[+-]?\d+)?"
AMOUNT = f"(?i:{_YES}|{_NO}|{_QUANTITY})"
PRINTED = r"""^(?:frozenset\(|set\(|c)?(?:\[[^\[\]]*\]|\{[^{}]*\}|\(['"].*['"],?\))\)?$"""
_ABSENT = rf"(?i)^(?:{_NO}|[0\x{{FF10}}]+(?:[.,]0+)?(?:e[+-]?\d+)?)$"
_PRINTED_ITEM = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,\s][^,]*)""")


class Mark(IntEnum):
    """The kind of a basket's cell. Those up to `NUMBER` may be a quantity of an item."""

    NO = 0
    YES = 1
    NUMBER = 2
    WORD = 3
    NOT_TEXT = 4
    JOINED = 5  # tea, jam
    PRINTED = 6  # ['tea', 'jam']


class Form(IntEnum):
    """The format that one row of a basket file votes for."""

    NONE = 0
    NAMES = 1
    NUMBERS = 2
    MATRIX = 3
    MATRIX_OF_LISTS = 4
    JOINED = 5
    NOT_TEXT = 6
    SPMF = 7  # Its sequences or utilities.


_MARKS = (
    (r"[\t;|,]|^\d+( +\d+)+$", Mark.JOINED),
    (f"(?i)^{_QUANTITY}$|^\\d+,\\d*[05]$", Mark.NUMBER),
    (rf"(?i)^(?:{_YES}|[1\x{{FF11}}](?:[.,]0+)?(?:e\+00)?)$", Mark.YES),
    (_ABSENT, Mark.NO),
    (PRINTED, Mark.PRINTED),
    (NOT_TEXT, Mark.NOT_TEXT),
)


def among(texts: pa.Array, items: pa.Array) -> Flags:
    """Which texts are listed items, in any letter case."""
    if not len(items):
        return np.zeros(len(texts), np.bool_)
    return flags_of(pc.is_in(pc.utf8_lower(texts), pc.utf8_lower(items)))


@dataclass(frozen=True, eq=False)
class BasketCells:
    """The filled cells of some rows: for each its row, its place, and its code in `texts`."""

    owners: Ints
    places: Ints
    codes: Ints
    texts: pa.Array
    widths: Ints
    """Each row's number of cells, the empty ones included."""
    sealed: Flags
    """The rows that came as lists, whose cells are items whatever they look like."""
    items: pa.Array
    """The public items, if any."""
    keys: Ints | None = None
    """The code of each cell's column in `names`, which end in "" for a cell that has none."""
    names: pa.Array = field(default_factory=lambda: text_array([""]))

    @classmethod
    def of(
        cls, lists: pa.Array, missing: Sequence[str], items: pa.Array, *, matrix: bool = False
    ) -> "BasketCells":
        """The cells of lists of text, which are not sealed. In a `matrix`, a no is left out."""
        widths = list_lengths(lists)
        codes, texts = coded(lists.flatten(), missing, _ABSENT if matrix else None)
        at, starts = np.flatnonzero(codes >= 0), np.cumsum(widths) - widths
        owners = list_owners(lists)[at]
        sealed = np.zeros(len(lists), np.bool_)
        return cls(
            owners, at - starts[owners], codes[at].astype(np.int64), texts, widths, sealed, items
        )

    def __len__(self) -> int:
        return len(self.widths)

    def only(self, kept: Flags | Ints) -> "BasketCells":
        """The same rows with some of their cells."""
        owners, places, codes = self.owners[kept], self.places[kept], self.codes[kept]
        keys = None if self.keys is None else self.keys[kept]
        return replace(self, owners=owners, places=places, codes=codes, keys=keys)

    def take(self, rows: Ints) -> "BasketCells":
        """These rows, in this order."""
        ranks = np.full(len(self), -1)
        ranks[rows] = np.arange(len(rows))
        cells = replace(self, owners=ranks[self.owners])
        cells = cells.only(cells.owners >= 0)
        cells = cells.only(np.argsort(cells.owners, kind="stable"))
        return replace(cells, widths=self.widths[rows], sealed=self.sealed[rows])

    def head(self, rows: int) -> "BasketCells":
        return self.take(np.arange(min(rows, len(self))))

    def count(self, flags: Flags | None = None) -> Ints:
        """How many of its cells, or of the flagged ones, each row has."""
        return np.bincount(self.owners if flags is None else self.owners[flags], None, len(self))

    @cached_property
    def marks(self) -> Ints:
        """Each cell's `Mark`."""
        marks = np.full(len(self.texts), Mark.WORD, np.int8)
        for pattern, mark in _MARKS:
            marks[matches(self.texts, pattern)] = mark
        marks[among(self.texts, self.items) & (marks >= Mark.JOINED)] = Mark.WORD
        return marks[self.codes]  # type: ignore[return-value]

    def named(self, flags: Flags) -> Flags:
        """Which cells lie in a column whose name is flagged."""
        keys = np.full(len(self.codes), -1) if self.keys is None else self.keys
        found: Flags = flags[keys] & (keys >= 0)
        return found

    def forms(self) -> Ints:
        """Each row's `Form`, judged by itself."""
        marks, filled = self.marks, self.count()
        amounts, flags = self.count(marks <= Mark.NUMBER), marks <= Mark.YES
        pairs = np.sort(self.owners * len(self.texts) + self.codes)
        repeats = np.zeros(len(self), np.bool_)
        repeats[pairs[1:][pairs[1:] == pairs[:-1]] // max(len(self.texts), 1)] = True
        absent = self.count((marks == Mark.NO) | (self.places >= filled[self.owners])) > 0
        # The first cell may be an id.
        of_flags = self.count(~flags & ((self.places > 0) | (self.widths[self.owners] < 3))) == 0
        of_flags &= self.count(flags) > 0
        gaps = absent | (filled < self.widths)
        numeric = 2 * amounts > filled
        by_name = (
            self.named(~matches(self.names, PLACE_NAME)) & (2 * amounts >= filled)[self.owners]
        )
        by_name |= self.named(among(self.names, self.items)) & (marks <= Mark.YES)
        matrix = (of_flags & (gaps | repeats)) | (numeric & repeats & absent)
        cases = {
            Form.NOT_TEXT: self.count(marks == Mark.NOT_TEXT) > 0,
            Form.MATRIX_OF_LISTS: self.sealed & matrix & repeats,
            Form.JOINED: ~self.sealed & (self.count(marks >= Mark.JOINED) == 1) & ~(numeric & gaps),
            Form.MATRIX: ~self.sealed & (matrix | (self.count(by_name) > 0)),
            Form.NUMBERS: numeric,
            Form.NAMES: filled > 0,
        }
        return np.select(list(cases.values()), list(map(int, cases)), Form.NONE)

    def answers(self) -> list[Ints]:
        """Each row's form, its width, and 1 more than the place of its first odd cell, or 0.

        In a matrix the odd cell is no flag, and elsewhere it is the one that lists the items.
        """
        forms = self.forms()
        matrix = forms == Form.MATRIX
        odd = np.where(matrix[self.owners], self.marks > Mark.YES, self.marks >= Mark.JOINED)
        places = np.full(len(self), ANSWERS - 1)
        np.minimum.at(places, self.owners[odd], self.places[odd])
        widths = np.where(matrix | (forms == Form.NUMBERS), self.widths, self.count())
        widths[matrix & (self.keys is not None)] = (
            0  # Dicts may hold only the items that are there.
        )
        return [forms, widths % ANSWERS, (places + 1) % ANSWERS]

    def baskets(self, layout: Layout, missing: Sequence[str]) -> pa.Array:
        """Each row's items as a list. Where the layout is open, a row goes by its own form."""
        if self.sealed.all() or (layout.form in ("names", "numbers") and self.keys is None):
            return from_pairs(self.owners, self.codes, self.texts, len(self))
        marks, free = self.marks, ~self.sealed[self.owners]
        listing = free & (marks == Mark.PRINTED) & (layout.form is None)
        if layout.form == "joined":
            listing = free & (self.places == layout.place)
        elif layout.form is None:
            listing |= free & (marks == Mark.JOINED) & (self.count() == 1)[self.owners]
        plain = ~free | ((self.count(listing) == 0)[self.owners] & (layout.form != "joined"))
        owners, codes, texts = self.owners, self.codes, self.texts
        if self.keys is not None and layout.form in ("matrix", None):
            own = layout.form or (self.forms() == Form.MATRIX)[owners]
            flagged = (self.keys >= 0) & np.asarray(own, np.bool_)
            plain &= ~flagged | (marks == Mark.YES) | (marks == Mark.NUMBER)
            codes = np.where(flagged, len(texts) + self.keys, codes)
            texts = pa.concat_arrays([texts, self.names])
        owners, codes = owners[plain], codes[plain]
        if listing.any():
            distinct, inverse = np.unique(self.codes[listing], return_inverse=True)
            lists = self._listed(self.texts.take(arrow_numbers(distinct)))
            lists = lists.take(arrow_numbers(inverse))
            more, names = coded(lists.flatten(), missing)
            listers = self.owners[listing][list_owners(lists)]
            owners = np.append(owners, listers[more >= 0])
            codes = np.append(codes, more[more >= 0] + len(texts))
            texts = pa.concat_arrays([texts, names])
        merged, texts = coded(texts, ())
        kept = merged[codes] >= 0
        return from_pairs(owners[kept], merged[codes[kept]], texts, len(self))

    def _listed(self, texts: pa.Array) -> pa.ListArray:
        """The items that each text lists."""
        whole, printed = among(texts, self.items), matches(texts, PRINTED)
        lists = grammar.split_by_own(texts, grammar.SEPARATORS, matches(texts, r"^[\d ]+$"))
        parsed = map(_printed_items, chosen(texts, printed).to_pylist())
        lists = grammar.replaced(lists, np.flatnonzero(printed), list_array(list(parsed)))
        kept = grammar.split(chosen(texts, whole), grammar.NO_SEPARATOR)
        return grammar.replaced(lists, np.flatnonzero(whole), kept)


def _printed_items(text: str) -> list[str]:
    """The items of a list as Python, NumPy, JSON, R or PostgreSQL prints it."""
    inside = re.sub(r"^(?:frozenset\(|set\(|c)?[\[{(]|[\]}]?\)$|[\]}]$", "", text)
    if re.fullmatch(r"[\d\s]*", inside):
        return inside.split()
    return [re.sub(r"\\(['\"\\])", r"\1", "".join(each)) for each in _PRINTED_ITEM.findall(inside)]

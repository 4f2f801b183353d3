"""The fixed grammar of one basket a line: names, FIMI, SPMF, one-hot rows and sampled baskets."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Flags, Ints
from veilmine.io.arrow import arrow_numbers, flags_of, numbers_of
from veilmine.io.cells import STRAY, clean_column, text_array
from veilmine.io.csv.blocks import filled_width
from veilmine.io.csv.reader import NO_SEPARATOR
from veilmine.io.fixed import records as grammar
from veilmine.io.fixed.items import Pairs, PublicItems
from veilmine.io.fixed.records import matches
from veilmine.io.numbers import is_number

_NUMBERED = r"^[\d ]+$"
_REMARK = r'^(?:[#%@] |@ITEM=|@CONVERTED_FROM_TEXT|```|"?sep=.?"?[\t;|, ]*$)'
_SPMF_NAME = re.compile(r"@ITEM=([0-9]+)=(.+)")


class BasketLines:
    """Reads one file's lines in order. Each is judged by itself and the public items.

    Two things are remembered, as they are a file's header: the names that SPMF gives to numbers,
    and the line of names that rows of flags refer to.
    """

    def __init__(
        self, items: PublicItems, separator: str | None, missing: Sequence[str], *, spaced: bool
    ) -> None:
        """Lines are `spaced` if the file's extension says that spaces separate items."""
        self._items, self._separator, self._missing = items, separator, missing
        self._spaced = spaced or (items.listed and not any(" " in name for name in items.names))
        self._is_spmf = items.listed and not items.numbered
        self._labels: dict[str, tuple[str, int]] = {}
        self._named: set[str] = set()
        self._headers: list[tuple[list[str], int]] = []
        self._seen = 0

    def read(self, rows: pa.Array) -> tuple[Pairs, int]:
        """The items of the next records, and the number of baskets among those."""
        lines = self._seen + np.arange(len(rows))
        self._seen += len(rows)
        self._note_labels(rows, lines)
        kept = np.flatnonzero(~self._are_no_baskets(rows))
        rows, lines = rows.take(arrow_numbers(kept)), lines[kept]
        split = self._split(rows)
        cells = self._clean(split)
        numbered = matches(rows, _NUMBERED)
        if self._labels:
            cells = self._labelled(cells, lines, numbered)
        return self._with_one_hot(cells, grammar.lengths_of(split), lines, numbered), len(rows)

    def _are_no_baskets(self, rows: pa.Array) -> Flags:
        """Blank lines, remarks, and the heading `items` of sampled baskets."""
        skipped = matches(rows, _REMARK) | matches(rows, '^(?i:"?items"?)$')
        if self._items.listed:
            for mark in set("#%@").difference(name[:1] for name in self._items.names):
                skipped |= matches(rows, rf"^{mark}[^\t;|,]*$")
            skipped &= ~self._items.among(rows)
        blank = pc.utf8_ltrim(rows, STRAY + (self._separator or grammar.SEPARATORS))
        return skipped | matches(blank, "^$")

    def _clean(self, split: pa.ListArray) -> Pairs:
        owners, texts = Pairs.of(split)
        return Pairs(owners, clean_column(texts, self._missing))

    def _split(self, rows: pa.Array) -> pa.ListArray:
        """A line that is one public item stays whole, and a lone quoted cell lists its items."""
        cells = grammar.split(rows, self._separator or NO_SEPARATOR)
        if self._separator is None:
            at = np.flatnonzero(~self._items.among(pc.utf8_trim(rows, STRAY)))
            loose = rows.take(arrow_numbers(at))
            spaced = matches(loose, _NUMBERED) | matches(loose, '^ *"|" *$') | self._spaced
            best = grammar.split_by_best(loose, cells.take(arrow_numbers(at)), self._hits, spaced)
            cells = grammar.replaced(cells, at, best)
        if self._separator in (None, ","):
            first = grammar.column_at(cells, 0)
            lone = matches(rows, '^"') & (grammar.lengths_of(cells) == 1)
            at = np.flatnonzero(lone & ~self._items.among(first))
            listed = pc.split_pattern(first.take(arrow_numbers(at)), ",")
            cells = grammar.replaced(cells, at, listed)
        return cells

    def _hits(self, split: pa.ListArray) -> Ints:
        cells = self._clean(split)
        return cells.counts(self._items.among(cells.texts), len(split))

    def _note_labels(self, rows: pa.Array, lines: Ints) -> None:
        """A number keeps its first name, and a name its first number."""
        for at in np.flatnonzero(matches(rows, "^@")).tolist():
            text = rows[at].as_py().strip(STRAY)
            self._is_spmf |= text == "@CONVERTED_FROM_TEXT"
            found = _SPMF_NAME.fullmatch(text) if self._is_spmf else None
            if found and found[1] not in self._labels and found[2] not in self._named:
                self._labels[found[1]] = found[2].strip(STRAY), int(lines[at])
                self._named.add(found[2])

    def _labelled(self, cells: Pairs, lines: Ints, numbered: Flags) -> Pairs:
        names, defined = zip(*self._labels.values(), strict=True)
        places = numbers_of(pc.index_in(cells.texts, text_array(list(self._labels))), null=-1)
        known = (places >= 0) & (np.array(defined)[places] < lines[cells.owners])
        named = text_array(names).take(arrow_numbers(places, valid=known & numbered[cells.owners]))
        return Pairs(cells.owners, pc.coalesce(named, cells.texts))

    def _with_one_hot(self, cells: Pairs, widths: Ints, lines: Ints, numbered: Flags) -> Pairs:
        """The items, with each row of flags read under the first header of its width.

        A header is also a basket: to drop it because flags follow would let one row remove another.
        """
        count, starts = len(widths), np.cumsum(widths) - widths
        filled, public = flags_of(cells.texts.is_valid()), self._items.among(cells.texts)
        flags = self._items.are_flags(cells.texts)
        places = np.arange(len(filled)) - starts[cells.owners]
        is_id = (places == 0) & (widths[cells.owners] > 2)
        of_flags = cells.counts(public | (filled & ~flags & ~is_id), count) == 0
        of_flags &= cells.counts(flags, count) > 0
        named = cells.counts(public if self._items.listed else filled, count) > 0
        headers = named & ~of_flags & ~numbered & (cells.counts(filled, count) > 1)
        # The first may be a title that names an item.
        for at in np.flatnonzero(headers)[: 2 - len(self._headers)].tolist():
            names = [name or "" for name in cells.texts.slice(starts[at], widths[at]).to_pylist()]
            if not self._items.listed and all(map(is_number, filter(None, names))):
                names = []
            self._headers.append((names, int(lines[at])))
        parts, plain = [], np.ones(count, np.bool_)
        for names, line in self._headers:
            fits = (filled_width(names) <= widths) & (widths <= len(names) + 1)
            under = plain & of_flags & fits & (lines > line) & bool(names)
            plain &= ~under
            kept = under[cells.owners] & (places < len(names))
            columns = text_array(names).take(arrow_numbers(places[kept]))
            parts.append(self._items.of_cells(cells.only(kept), columns, count))
        return Pairs.joined([cells.only(plain[cells.owners]), *parts])

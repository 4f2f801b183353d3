"""One basket a line: names, FIMI, SPMF, printed lists and rows of flags, as cells."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmine._runtime.arrays import Flags, Ints
from veilmine.errors import InputError
from veilmine.io.cells import STRAY, chosen, has_bytes, matches, text_array
from veilmine.io.csv import records as grammar
from veilmine.io.csv.blocks import Block
from veilmine.io.csv.records import NO_SEPARATOR, SEPARATORS
from veilmine.io.layout.basket_cells import AMOUNT, PRINTED, BasketCells, Form, Mark, among
from veilmine.io.layout.layout import ANSWERS, Layout
from veilmine.io.lists import coded
from veilmine.io.options import ReadOptions

SPLITS = (*SEPARATORS, "between numbers", "between words")
"""Where a line may be split. Its answer is 1 more than its place here, or 0."""
TOP_LINES = 5

_REMARK = r'^(?:[#%@] |@ITEM=|@CONVERTED_FROM_TEXT|```|"?sep=.?"?[\t;|, ]*$|(?i:"?items"?)$)'
_HEADING = r"(?i)^(items?|item[ _]?(set|list)s?|products?|baskets?|transactions?|articles?)$"
_SPACED_AMOUNTS = rf"^ *{AMOUNT}(?: +{AMOUNT})+ *$"
_OTHER_SPMF = r"^(?:\d+ +)+-1 .*-2 *$|^\d+(?: \d+)*:[\d.]+:-?\d[\d. -]*$"
_SPMF_TOP = re.compile(rb"(?:[#%@].*\n|\n)*+")


def spmf_names(head: Block, *, private: bool) -> dict[str, str]:
    """The names that the top of an SPMF file gives to numbers. Each keeps its first."""
    top = found[0].decode() if (found := _SPMF_TOP.match(head.data)) else ""
    # In a plain file of numbers, such a line could be somebody's basket.
    vouched = top.startswith("@CONVERTED_FROM_TEXT\n")
    pairs = re.findall(r"^@ITEM=(\d+)=(.+)", top, re.MULTILINE) if vouched or not private else []
    numbers = {name.strip(STRAY): number for number, name in reversed(pairs)}
    first = dict(reversed(pairs))
    return {number: name for name, number in numbers.items() if first[number].strip(STRAY) == name}


@dataclass(frozen=True, eq=False)
class Lines:
    """Some lines of a file of baskets, and what its top says."""

    texts: pa.Array
    start: int
    """How many lines came before, not counting remarks."""
    top: pa.Array
    labels: dict[str, str]
    items: pa.Array
    options: ReadOptions
    name: str

    @staticmethod
    def without_remarks(texts: pa.Array, items: pa.Array) -> pa.Array:
        skipped = matches(texts, _REMARK + r"|^\s*$")
        return chosen(texts, ~skipped | among(texts, items)) if skipped.any() else texts

    def __len__(self) -> int:
        return len(self.texts)

    def head(self, lines: int) -> "Lines":
        return replace(self, texts=self.texts[:lines])

    @property
    def _order(self) -> str:
        """The separators by preference. One that is part of a listed item comes last."""
        return "".join(sorted(SEPARATORS, key=lambda m: matches(self.items, f"[{m}]").any()))

    def _whole(self, texts: pa.Array) -> Flags:
        """The lines that are one listed item or one printed list."""
        trimmed = pc.utf8_trim(texts, STRAY) if len(self.items) else texts
        bracketed = has_bytes(texts, b"[", b"{", b"('", b'("')
        return among(trimmed, self.items) | (bracketed and matches(texts, PRINTED))

    def split(
        self,
        texts: pa.Array,
        separator: str | None,
        spaced: Flags | bool = False,
        *,
        matrix: bool = False,
    ) -> BasketCells:
        """The cells of lines. With no `separator`, each line is split at its own."""
        if separator is None:
            lists = grammar.split_by_own(
                texts, self._order, spaced | matches(texts, _SPACED_AMOUNTS)
            )
        else:
            lists = grammar.split(texts, separator)
        if (whole := self._whole(texts)).any():
            kept = grammar.split(chosen(texts, whole), NO_SEPARATOR)
            lists = grammar.replaced(lists, np.flatnonzero(whole), kept)
        return BasketCells.of(lists, self.options.missing, self.items, matrix=matrix)

    def answers(self) -> list[Ints]:
        """Each line's answers as a row of `BasketCells`, and then where it is split."""
        texts, order = self.texts, self._order
        forms, *others = self.split(texts, self.options.separator).answers()
        if has_bytes(texts, b"-2", b":"):
            forms[matches(texts, _OTHER_SPMF)] = Form.SPMF
        own = grammar.own_separators(texts, order + " ")
        splits = np.array([*(SPLITS.index(mark) + 1 for mark in order), len(SPLITS), 0])[own]
        spaced = splits == len(SPLITS)
        splits[spaced] -= matches(chosen(texts, spaced), _SPACED_AMOUNTS)
        return [forms, *others, splits * (~self._whole(texts) & (forms != Form.NONE))]

    def cells(self, layout: Layout) -> tuple[BasketCells, Flags]:
        """The lines' cells, under any header, and which lines are baskets."""
        separator = self.options.separator or layout.separator
        spaced = bool(len(self.items)) and not matches(self.items, " ").any()
        spaced &= layout.form != "joined"
        header = None
        by_row = layout.form is None and layout.listed and not matches(self.items, r"^\d").any()
        if not self.labels and (layout.width is not None or by_row):
            header = self._header(layout, separator)
        matrix = layout.form == "matrix" and header is not None
        cells = self.split(self.texts, separator, spaced, matrix=matrix)
        kept = cells.count() > 0
        marks = grammar.escaped(SEPARATORS + (separator or ""))
        unsure = chosen(self.texts, ~kept)
        kept[~kept] = ~matches(unsure, f'^[" {marks}]*$') | matches(unsure, '^""$')
        if layout.form == "numbers" or self.labels:
            kept &= ~matches(self.texts, "^[#%@]")
        if layout.form == "joined":
            heading = matches(cells.texts, _HEADING) & ~among(cells.texts, self.items)
            kept &= cells.count(heading[cells.codes] & (cells.places == layout.place)) == 0
        if self.labels:
            places = pc.index_in(cells.texts, text_array(list(self.labels)))
            texts = pc.coalesce(text_array(list(self.labels.values())).take(places), cells.texts)
            codes, names = coded(texts, ())
            return replace(cells, codes=codes[cells.codes], texts=names), kept
        if header is None:
            return cells, kept
        names, lines = header
        names = names or [f"c{place + 1}" for place in range(cells.widths.max(initial=0))]
        keys = np.minimum(cells.places, len(names))
        if by_row:  # With no votes to say so, the line of names may be a basket, and counts as one.
            keys[~np.isin(cells.forms(), (Form.MATRIX, Form.NUMBERS))[cells.owners]] = -1
            return replace(cells, keys=keys, names=text_array([*names, ""])), kept
        if not self.options.skip_empty_rows:  # Between the rows of a matrix, it is an empty basket.
            kept[: np.flatnonzero(kept).max(initial=0)] = True
        kept &= self.start + np.arange(len(self)) >= lines
        return replace(cells, keys=keys, names=text_array([*names, ""])), kept

    def _header(self, layout: Layout, separator: str | None) -> tuple[list[str], int] | None:
        """The names above rows of flags or quantities, and the lines up to those rows."""
        if self.options.header is False:
            return [], 0
        top = self.split(self.top, separator, spaced=True)
        texts, filled, flags = top.texts.to_pylist(), top.count(), top.count(top.marks <= Mark.YES)
        for line, form in enumerate(top.forms().tolist()):
            names = [""] * top.widths[line]
            for at in np.flatnonzero(top.owners == line):
                names[top.places[at]] = texts[top.codes[at]]
            if form == Form.MATRIX or (
                form == Form.NUMBERS and flags[line] > 1 >= filled[line] - 2
            ):
                break
            widths = {len(names) % ANSWERS, (len(names) - (names[-1:] == [""])) % ANSWERS}
            if (
                layout.width in {None, *widths}
                and filled[line] > 1
                and 2 * filled[line] > len(names)
            ):
                return names, line + 1
        if self.options.skip_rows == 0 or layout.width is None:
            return None
        raise InputError(
            f"{self.name} looks like a matrix of flags or quantities with no header. Name the "
            "items in a first line, or add `--no-header`. If the numbers are items, add "
            "`--skip-rows 0`."
        )

"""Baskets in an exact run: the layout from the first ones' votes, and checks of all the others."""

from collections import Counter
from itertools import chain

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from veilmine._runtime.arrays import Flags, Ints
from veilmine.errors import InputError, warn
from veilmine.io.arrow import numbers_of
from veilmine.io.cells import has_bytes, matches, text_array
from veilmine.io.labels import Spellings
from veilmine.io.layout.basket_cells import PLACE_NAME, BasketCells, Form, Mark
from veilmine.io.layout.basket_lines import Lines
from veilmine.io.layout.layout import ANSWERS, Layout
from veilmine.io.layout.reader import basket_answers, tally
from veilmine.io.layout.votes import settle_baskets
from veilmine.io.lists import from_items, list_owners
from veilmine.io.names import listing

VOTERS = 1000
_HEAD_BASKETS = 200


def guess_baskets(layout: Layout, units: BasketCells | Lines) -> Layout:
    """The layout that the first baskets vote for. A line of words may head even rows of numbers."""
    forms, widths, *_ = found = basket_answers(units.head(VOTERS), text_array([]))
    layout = settle_baskets(layout, list(tally(np.stack(found, axis=1)).astype(np.float64)), 0)
    if isinstance(units, Lines) and layout.form == "numbers" and len(forms) > 2:
        even = widths[0] > 1 and np.mean(widths[1:] == widths[0]) > 0.9
        if forms[0] == Form.NAMES and even and units.options.skip_rows != 0:
            names = units.split(units.texts[:1], layout.separator, spaced=True).texts
            form = layout.form if matches(names, PLACE_NAME).all() else "matrix"
            return replace(layout, form=form, width=int(widths[0]) % ANSWERS)
    return layout


def check_lines(lines: Lines, layout: Layout) -> None:
    """Refuse a comma among lines that were taken to be split at spaces."""
    unstated = layout.separator == " " and lines.options.separator is None
    if (
        unstated
        and has_bytes(lines.texts, b",")
        and (late := matches(lines.texts, "^[^#%@].*,")).any()
    ):
        raise InputError(
            f"{lines.name} has a comma in {lines.texts[int(late.argmax())].as_py()!r:.60}, but "
            "other lines were split at spaces. Name the `--separator`."
        )


def check_matrix(cells: BasketCells, kept: Flags, *, first: bool) -> None:
    """Refuse a column that holds neither flags nor quantities in the `kept` rows."""
    if cells.keys is None:
        return
    names, named = cells.names.to_pylist(), (cells.keys >= 0) & kept[cells.owners]
    if len(odd := cells.keys[named & (cells.marks >= Mark.WORD)]):
        raise InputError(
            f"Column {names[odd.min()]!r} is not one-hot: it holds values besides True, False, 0 "
            "and positive numbers. Leave it out with `--drop`, or name a mark of absence with "
            "`--missing`. For one item a row, give `--basket-id` and `--item`."
        )
    if not first or not len(counted := np.unique(cells.keys[named & (cells.marks == Mark.NUMBER)])):
        return
    present = np.bincount(cells.keys[named & (cells.marks != Mark.NO)])
    if len(always := counted[present[counted] == kept.sum()]):
        raise InputError(
            f"Column {names[always[0]]!r} is not one-hot: it holds numbers, but is never 0 or "
            "empty as a quantity would be. Leave it out with `--drop`. If the cells are the "
            "numbers of items, name the columns item1, item2, ..."
        )
    quantities = listing([names[at] for at in counted])
    warn(f"Read {quantities} as quantities: a basket holds the item where it is above 0.")


def without_heading(baskets: pa.ListArray, lines: Lines, layout: Layout) -> pa.ListArray:
    """The baskets, less a first line of words above ids. Any other that stands out is told of."""
    if len(baskets) < 3:
        return baskets
    first, *others = map(set, baskets[:_HEAD_BASKETS].to_pylist())
    holders, below = Counter(chain(*others)), "\n".join(lines.texts[1 : 10 * VOTERS].to_pylist())
    numbered = matches(lines.texts[:3], r"\d").tolist() == [False, True, True]
    if layout.form == "joined" and len(first) == 1 and numbered and first.isdisjoint(holders):
        return baskets[1:]
    alone = sum(all(holders[item] == 1 for item in row) for row in others)
    unusual = 10 * (alone + 1) <= len(others) and not any(item in below for item in first)
    places = matches(text_array(list(first)), PLACE_NAME.replace(r"|\d+)$", ")$")).all()
    if first and first.isdisjoint(holders) and (unusual or places):
        warn(
            f"The first line of {lines.name} is read as a basket, but its items do not recur. If "
            "it is a title or a header, add `--skip-rows 1`; if not, `--skip-rows 0` ends this "
            "warning."
        )
    return baskets


def in_one_spelling(
    baskets: pa.ListArray, spellings: Spellings, cells: BasketCells | None
) -> pa.ListArray:
    """The baskets, with items that differ only in letter case spelled as one.

    If their items are plain `cells`, those show sooner that nothing changes.
    """

    def respelled(codes: Ints, texts: pa.Array) -> pa.Array | None:
        labels, counts = texts.to_pylist(), np.bincount(codes, minlength=len(texts)).tolist()
        chosen = spellings.of(dict(zip(labels, counts, strict=True)))
        return None if chosen == labels else text_array(chosen)

    if cells is not None and respelled(cells.codes, cells.texts) is None:
        return baskets
    written = baskets.flatten().dictionary_encode()
    if (names := respelled(numbers_of(written.indices), written.dictionary)) is None:
        return baskets
    return from_items(list_owners(baskets), names.take(written.indices), len(baskets), ())

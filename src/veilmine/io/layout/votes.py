"""`settle`: the open fields of a layout from the tallies of its votes, exact or noisy."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from veilmine._runtime.arrays import Floats
from veilmine.errors import InputError
from veilmine.io.csv.records import SEPARATORS
from veilmine.io.csv.rows import Row
from veilmine.io.layout.basket_cells import Form
from veilmine.io.layout.columns import (
    Cell,
    garbled_error,
    settle_column,
    sure_marks,
    without_noise,
)
from veilmine.io.layout.layout import ANSWERS, NOISE_MARGIN, Layout
from veilmine.io.names import listing
from veilmine.io.numbers import is_number


def settle(layout: Layout, tallies: Floats, sigma: float) -> Layout:
    """The finished layout, given tallies with noise of deviation `sigma`. No row is read.

    If they show that the data is misread, an `InputError` names the cause and the option.
    """
    rows, *others = np.asarray(tallies, np.float64).reshape(layout.questions, ANSWERS)
    voted = layout.voted_columns
    cells, least = others[: len(voted)], NOISE_MARGIN * sigma
    units = float(without_noise(rows[: Row.SKIPPED], sigma).sum())
    _refuse_misread_rows(layout, rows, cells, units, sigma)
    layout = replace(layout, units=units, totals=bool(rows[Row.TOTALS] <= least + 1))
    marks = "".join(sorted({mark for tally in cells for mark in sure_marks(tally, sigma)}))
    settled = [
        settle_column(column, tally, sigma, layout.separator, marks)
        for column, tally in zip(voted, cells, strict=True)
    ]
    layout = replace(layout, weight=layout.weight and settled.pop(), columns=tuple(settled))
    beside_ids = False
    if layout.baskets:
        layout = settle_baskets(layout, questions := others[len(voted) :], sigma)
        beside_ids = layout.form == "joined" and questions[1][2:].max() > questions[1][1]
    if layout.unit_open and (beside_ids or rows[Row.WIDER] > max(least, units / 20)):
        unit = "basket" if layout.baskets else "row"
        raise open_unit_error("the rows have a column that no schema accounts for", unit)
    return layout


def open_unit_error(reason: str, unit: str) -> InputError:
    return InputError(
        f"Say whom `--epsilon` should hide: {reason}. If a person can have several {unit}s, name "
        f"their column in `--person`. If each {unit} is another person's, add "
        f"`--privacy-unit {unit}`."
    )


def _refuse_misread_rows(
    layout: Layout, rows: Floats, cells: list[Floats], units: float, sigma: float
) -> None:
    least = NOISE_MARGIN * sigma
    if layout.in_period and units <= least:
        raise InputError(
            "Hardly any row lies in the `--period`. Check its dates. If the column's are written "
            "like 01/02/2024, add `--date-order dmy` or `--date-order mdy`."
        )
    if rows[Row.UNREAD] > max(least, units / 5):
        raise InputError(
            'Many lines are not one JSON value like {"colour": "red"}. Write JSON Lines, one row a '
            "line, or one array of rows in a .json file."
        )
    ragged = rows[Row.RAGGED] > max(least, units / 5)
    if ragged and not layout.keyed:
        raise InputError(
            "Many rows have more or fewer cells than the first line. If that is a title, give the "
            "lines above the header with `--skip-rows`. Otherwise see `--separator`; for one "
            "basket a line, add `--baskets`."
        )
    pairs = list(zip(layout.names, cells, strict=False))
    absent = [name for name, tally in pairs if tally[Cell.EMPTY] >= units - least]
    if ragged and absent and units > 3 * least:
        raise InputError(
            f"Hardly any row has the key {listing(absent)}. Check its spelling in `--schema` or "
            "`--columns`, or leave it out with `--drop`."
        )
    repeated = rows[Row.HEADER] > max(least, units / 20)
    if layout.doubted and (repeated or names_recur(layout.names, cells, sigma)):
        raise names_recur_error("the data")


def names_recur(names: Sequence[str], tallies: Sequence[Floats], sigma: float) -> bool:
    """Whether most columns that are named by a word also hold it."""
    named = [tally for name, tally in zip(names, tallies, strict=False) if not is_number(name)]
    return 2 * sum(tally[Cell.NAME] > NOISE_MARGIN * sigma for tally in named) > max(len(named), 2)


def names_recur_error(name: str) -> InputError:
    return InputError(
        f"The column names of {name} recur as values, so its first row seems to be data. Add "
        "`--no-header`. If that row is the header, add `--skip-rows 0`."
    )


def settle_baskets(layout: Layout, tallies: list[Floats], sigma: float) -> Layout:
    """The layout with the form and separator of its baskets."""
    least, slack = NOISE_MARGIN * sigma, 3 * sigma
    forms, widths, places, splits = (without_noise(tally, sigma) for tally in tallies)
    count, joined, matrix = (
        forms[Form.NAMES : Form.SPMF + 1].sum(),
        *forms[[Form.JOINED, Form.MATRIX]],
    )
    _refuse_misread_baskets(layout, forms, widths, sigma)
    width, place = int(widths[1:].argmax()) + 1, int(places[1:].argmax())
    width *= bool(widths[width] > widths[0] - forms[Form.NONE])
    even = widths[width] + (count > 2) >= 0.8 * count - slack  # A header may differ.
    numbers = matrix + forms[Form.NUMBERS]
    in_one_cell = even and places[place + 1] >= 0.9 * joined - slack
    if joined > max(least, (width > 1) * count / 5) and in_one_cell:
        layout = replace(layout, form="joined", place=place)
    elif matrix > max(least, count / 4) and 2 * numbers >= count and even:
        layout = replace(layout, form="matrix", width=width)
        odd = places[place + 1]
        if sigma and not layout.listed and odd > 2 * least + 2 and odd >= 0.98 * matrix - least:
            raise InputError(
                f"Column {place + 1} is not one-hot: it is hardly ever 0, 1 or empty. Leave it "
                "out with `--drop`. If the cells are the numbers of items, name the columns "
                "item1, item2, ..."
            )
    elif count > least:
        layout = replace(layout, form="numbers" if 2 * numbers > count else "names")
    return replace(layout, separator=layout.separator or _separator(layout, splits[1:], least))


def _refuse_misread_baskets(layout: Layout, forms: Floats, widths: Floats, sigma: float) -> None:
    least, count = NOISE_MARGIN * sigma, forms[Form.NAMES : Form.SPMF + 1].sum()
    if sigma and forms[Form.NOT_TEXT] > max(least, count / 200):
        raise garbled_error("The baskets hold")
    if forms[Form.SPMF] > max(least, count / 2):
        raise InputError(
            "These lines are SPMF's sequences or utilities, not baskets. Mine sequences with "
            "'veilmine sequences'; of utilities, delete all from the first colon on."
        )
    even = widths.max() >= count - 3 * sigma and count >= 3
    if even and forms[Form.MATRIX_OF_LISTS] >= max(least, count / 4, 1):
        raise InputError(
            "These lists look like the rows of a matrix of flags or quantities, not like lists of "
            "items. Give the matrix a named column for each item; if the numbers are items, name "
            "each once in a basket."
        )
    if layout.order_lines and sigma and widths[1] > max(2 * least, 20) and widths[2:].max() < least:
        raise single_lines_error("Nearly every basket has just one item")


def single_lines_error(sign: str) -> InputError:
    return InputError(
        f"{sign}. If the `--basket-id` stands only on a basket's first line, as merged cells are "
        "exported, fill it down. Otherwise check that it names the right column."
    )


def _separator(layout: Layout, splits: Floats, least: float) -> str | None:
    """The separator of lines of baskets. None lets each use its own, as several files may."""
    marks, (numbers, words) = splits[: len(SEPARATORS)], splits[len(SEPARATORS) :][:2]
    second, best = np.sort(marks)[-2:]
    if numbers > max(best, least) and layout.form != "joined":
        return " "
    if best > least:
        return None if least and second > least else SEPARATORS[int(marks.argmax())]
    # A few baskets of several items may hide in the noise, among those of one with a long name.
    return " " if words > 3 * least and layout.form != "joined" and not layout.listed else None

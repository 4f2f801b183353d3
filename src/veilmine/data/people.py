"""Whose row each row is, from a column that is named or that plainly holds their ids."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from veilmine.data.column_names import PERSONAL_NAME
from veilmine.data.infer import identifies
from veilmine.data.rows import People
from veilmine.data.tally import TableTally, Tally
from veilmine.errors import held_warnings, warn
from veilmine.io.cells import chosen
from veilmine.io.layout.exact.reading import ExactReader
from veilmine.io.names import listing, match_name
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource

PERSON_COLUMN = re.compile(
    r"(?i)(person|patient|customer|cust|client|household|member|user|subject|participant"
    r"|respondent|student|employee|account)[ _.-]?(id|no|nr|num|number|key|code)?|pid|mrn"
)
# Fewer values may be a count, such as the size of a household.
_FEWEST_PEOPLE = 20
_LEAST_ROWS_A_PERSON = 1.05


def recurring_ids(tally: TableTally) -> str | None:
    """The one column of ids that recur, if there is one; a name that means a person comes first."""
    named, others, rows = [], [], tally.unweighted() if tally.row_weights else tally
    for at, (name, values) in enumerate(zip(tally.names, tally.values, strict=True)):
        if len(values) < _FEWEST_PEOPLE:
            continue
        occurrences = rows.totals(at)
        if occurrences.sum() >= _LEAST_ROWS_A_PERSON * np.count_nonzero(occurrences):
            if PERSON_COLUMN.fullmatch(name):
                named.append(name)
            elif not PERSONAL_NAME.search(name) and identifies(name, values, occurrences):
                others.append(name)
    return _only_one(named or others)


def person_of_order_lines(data: Any, options: ReadOptions) -> str | None:
    """The one column whose name means a person, if the data's header can be read beforehand."""
    source = TableSource(data, replace(options, item=None, basket_id=None, baskets=None))
    if not source.is_rereadable:
        return None
    with held_warnings():
        header = ExactReader(source).header
    return _only_one([name for name in header if PERSON_COLUMN.fullmatch(name)])


def _only_one(columns: list[str]) -> str | None:
    """The column of people's ids, unless there is a choice."""
    if len(columns) > 1:
        warn(
            f"Ids recur in {listing(columns, ' and ')}, but tests and intervals take each row for "
            "an independent draw. Name the column of people in `--person`."
        )
    return columns[0] if len(columns) == 1 else None


def split_people(tally: Tally, column: str) -> tuple[Tally, People]:
    """The tally without the column, or a basket's item `column=id`, and the people that it names.

    A row that names nobody is a person of its own.
    """
    if isinstance(tally, TableTally):
        column = match_name(column, tally.names, option="`--person`")
        numbers = tally.places[tally.names.index(column)].copy()
        tally = tally.only(tuple(name for name in tally.names if name != column))
    else:
        items = tally.values.to_pylist()
        ids, rows = np.array([item.startswith(f"{column}=") for item in items], bool), tally.rows
        numbers = np.full(len(rows), -1, np.int32)
        numbers[rows.owners[ids[rows.items]]] = (np.cumsum(ids) - 1)[rows.items[ids[rows.items]]]
        rest = rows.renumbered(np.where(ids, -1, np.cumsum(~ids) - 1), int((~ids).sum()))
        tally = replace(tally, values=chosen(tally.values, ~ids), rows=rest)
    nameless = np.flatnonzero(numbers < 0)
    numbers[nameless] = numbers.max() + 1 + np.arange(len(nameless))
    return tally, People(column, numbers)

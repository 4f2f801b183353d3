"""`CodedItems`: items read from their text, in columns cut just finely enough to count them.

The cuts come from the items, so `age=[39,48)` counts the raw numbers whatever bins the data would
get.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from veilmine._runtime.arrays import Flags, Ints
from veilmine.data.binning import Bins
from veilmine.data.domain import (
    EMPTY,
    MAX_CATEGORIES,
    OTHER,
    PRESENT,
    UNKNOWN,
    Column,
    Domain,
    stated_values,
    too_many_categories,
)
from veilmine.data.items import is_comparison, parse_float, range_of, scale_of_range, split_item
from veilmine.data.rows import Rows
from veilmine.data.values import codes_of, numbers_in
from veilmine.errors import InputError
from veilmine.io.cells import text_array
from veilmine.io.labels import label_key
from veilmine.io.names import find_name, match_name
from veilmine.io.times.scales import Scale
from veilmine.itemsets.confirmation.pattern_list import PatternList
from veilmine.itemsets.indexes.row_index import ItemTest, RowIndex
from veilmine.itemsets.sets import Sets

_WHERE = "the list"


@dataclass(frozen=True, eq=False)
class CodedItems:
    """A test for each item of a list, and those of its evidence, on rows coded in `domain`."""

    domain: Domain
    tests: Sequence[ItemTest]
    given: Sequence[ItemTest]

    def index(self, rows: Rows) -> RowIndex:
        """For each item, the rows that match the evidence and hold it."""
        return RowIndex.of(rows, self.tests, self.given)

    def count(self, rows: Rows, sets: Sets) -> Ints:
        """The weight of the rows that match the evidence and hold each itemset."""
        return self.index(rows).count(sets, rows.weights)


def basket_items(patterns: PatternList, known: Sequence[str], *, closed: bool) -> CodedItems:
    """Items among the `known` ones; unless that list is `closed`, others are never present."""
    places = {name: at for at, name in enumerate(known)}

    def test(name: str, code: int = PRESENT) -> ItemTest:
        if name not in places and closed:
            name = match_name(name, known, option=f"{_WHERE}: the schema lacks it", what="item")
        elif name not in places:
            name = find_name(name, known) or name
        return ItemTest(places.setdefault(name, len(places)), np.arange(2) == code)

    def statement(text: str) -> ItemTest:
        _refuse_soft(text, known)
        return test(text[1:], EMPTY) if text[0] == "!" and text not in places else test(text)

    strata = set(chain(*patterns.facts.strata))
    tests = [statement(name) if name in strata else test(name) for name in patterns.names]
    tests += [ItemTest(tests[item].column, np.ones(2, np.bool_)) for item in patterns.outcomes]
    given = [_either([statement(text) for text in texts]) for texts in patterns.facts.evidence]
    return CodedItems(Domain.of_items(list(places)), tests, given)


def table_items(
    patterns: PatternList,
    names: Sequence[str],
    values: Callable[[str], Sequence[str]],
    declared: Callable[[str], Column | None],
    scales: Callable[[str], Scale | None],
) -> CodedItems:
    """Items about a table with the columns `names`.

    For a column, `values` gives the texts that it is known to hold, which settle how an item is
    spelled, and `declared` what a schema makes of it, which settles `(other)`.
    `scales` tells how its dates are written.
    """
    header = Domain(tuple(Column(name) for name in names))
    stated: dict[str, dict[str, tuple[str, str]]] = {}
    evidence = patterns.facts.evidence
    for text in chain(patterns.names, *evidence):
        if not is_comparison(text):
            raise InputError(
                f"The item {text[:60]!r} names no column. If the data is baskets, add `--baskets`."
            )
        at, sign, operand = split_item(header, text, _WHERE)
        stated.setdefault(names[at], {})[text] = sign, operand
    for text in chain(*evidence):
        name = next(name for name, own in stated.items() if text in own)
        if "@" in text:
            _refuse_soft(stated[name][text][1], values(name))
    columns, tests, marked = list[Column](), dict[str, ItemTest](), list[Flags]()
    outcomes = {patterns.names[item] for item in patterns.outcomes}
    for name, own in stated.items():
        ranges_only = all(range_of(name, *each) for each in own.values())
        known = () if ranges_only else values(name)
        marks = [("=", mark) for mark in ("", *UNKNOWN) if outcomes & own.keys()]
        column, allowed = _cut_column(name, [*own.values(), *marks], known, declared(name), scales)
        tests |= {
            text: ItemTest(len(columns), each) for text, each in zip(own, allowed, strict=False)
        }
        marked.append(np.any(allowed[len(own) :], axis=0))
        columns.append(column)
    listed = [tests[name] for name in patterns.names]
    for at, meets in [listed[item] for item in patterns.outcomes]:
        flag = len(stated_values(values(columns[at].name))) == 1
        unknown = marked[at] & ~marked[at][meets].all()  # Unless a mark itself is the outcome.
        unknown[EMPTY] = meets[1:].any()
        listed.append(ItemTest(at, ~unknown | flag))
    return CodedItems(
        Domain(tuple(columns) or (Column(names[0], (OTHER,), closed=True),)),
        listed,
        [_either([tests[text] for text in texts]) for texts in evidence],
    )


def _either(tests: list[ItemTest]) -> ItemTest:
    if len({test.column for test in tests}) > 1:
        raise InputError("The result is damaged: a list in `given` speaks of several columns.")
    return ItemTest(tests[0].column, np.logical_or.reduce([test.allowed for test in tests]))


def _refuse_soft(text: str, known: Sequence[str]) -> None:
    _, at, probability = text.rpartition("@")
    if at and 0 <= parse_float(probability) <= 1 and text not in known:
        raise InputError(
            f"The result was mined under soft evidence, {text[:60]!r}, and rows cannot be counted "
            "under that. Mine it again with a `--given` that has no probability."
        )


def _cut_column(
    name: str,
    stated: list[tuple[str, str]],
    values: Sequence[str],
    declared: Column | None,
    scales: Callable[[str], Scale | None],
) -> tuple[Column, list[Flags]]:
    """The column that tells these (sign, operand) apart, and the codes that meet each."""
    listed: Sequence[str] = ()
    if any(operand == OTHER for _, operand in stated):
        if declared is None:
            raise InputError(
                f"The item '{name}={OTHER}' stands for the values that a schema does not list, or "
                "for rare ones. Name that schema in `--schema`, or mine with `--without` that item."
            )
        listed = declared.labels[:-1]
    asked = [*stated, *(("=", label) for label in listed)]
    if len(asked) > 2 * MAX_CATEGORIES:
        raise too_many_categories(name, len(asked))
    ranges = {each: range_of(name, *each) for each in asked}
    known = Column(name, tuple(values))
    spelled = {text: _spelling(text, known) for (_, text), ends in ranges.items() if not ends}
    bins = scale = None
    if any(ranges.values()):
        scale = next(
            filter(None, (scale_of_range(each[1]) for each in asked if ranges[each])), None
        )
        scale = scale and (scales(name) or scale)
        for each, number in zip(asked, _numbers([text for _, text in asked], scale), strict=True):
            if not ranges[each] and not math.isnan(number):
                ranges[each] = number, math.nextafter(number, math.inf)
        edges = sorted({end for ends in ranges.values() for end in ends or () if abs(end) < 1e300})
        bins = Bins.even(
            edges, min(edges, default=0), max(edges, default=0), whole=False, scale=scale
        )
    # A cell may hold an interval as text. And known values are kept apart, or `7` would be `007`.
    apart = values if bins is None and len(values) <= MAX_CATEGORIES else ()
    texts = [spelled.get(text, text) for sign, text in asked if sign in ("=", "!=")]
    labels = [text for text in dict.fromkeys([*texts, *apart]) if text not in ("", OTHER)]
    column = Column(name, (*labels, OTHER), bins, closed=True)
    numbers = np.full(column.size, np.nan)
    if bins is not None:
        numbers[1:] = [*bins.bounds[:-1], *_numbers(column.categories, scale)]
    written = np.array(["", *column.labels], object)
    # A spelling in another letter case is the same value, unless the list names it too.
    meant, named = {label_key(text): text for text in texts}, set(texts)
    written[:] = [each if each in named else meant.get(label_key(each), each) for each in written]

    def meeting(sign: str, text: str) -> Flags:
        flags: Flags = (written == spelled.get(text, text)) & (sign in ("=", "!="))
        if text == OTHER:
            flags = ~np.logical_or.reduce([meeting("=", label) for label in ("", *listed)])
        elif ends := ranges.get((sign, text)):
            flags |= (numbers >= ends[0]) & (numbers < ends[1])
        return ~flags if sign == "!=" else flags

    return column, [meeting(*each) for each in stated]


def _numbers(texts: Sequence[str], scale: Scale | None) -> list[float]:
    return list(numbers_in(text_array(texts), scale).tolist())


def _spelling(text: str, known: Column) -> str:
    """The known value that is meant: the same but for letter case, or the same number."""
    if text in known.codes or text in ("", OTHER) or not known.labels:
        return text
    code = int(codes_of(text_array([text]), known)[0])
    return known.labels[code - 1] if code > 0 else find_name(text, known.labels) or text

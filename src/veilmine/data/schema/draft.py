"""Drafting a schema from rows. A draft shows what the rows hold, so it is not public yet."""

import math
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from veilmine.checks import keywords
from veilmine.data.binning import Spread
from veilmine.data.coding import read_batches, stated_columns, tally_all
from veilmine.data.cutting import AUTO_HEAVY_SHARE, bins_of, edges_around, quantile_bins, round_edge
from veilmine.data.infer import identifies, is_quantity, natural_order
from veilmine.data.schema.document import Field, Schema
from veilmine.data.schema.domain import cuts_of
from veilmine.data.tally import BasketTally, TableTally
from veilmine.data.values import chosen, numbers_in, texts_of
from veilmine.errors import InputError, warn
from veilmine.io.arrow import Floats
from veilmine.io.names import find_name, listing, match_name
from veilmine.io.options import MAX_BINS, MAX_UNBINNED, BinCount, ReadKeywords, ReadOptions
from veilmine.io.source import TableSource

LEAST_ROWS = 10


@keywords
def draft_schema(
    data: Any, *, person: str | None = None, **reading: Unpack[ReadKeywords]
) -> dict[str, Any]:
    """A Frictionless Table Schema for `data`, to review before it counts as public.

    It lists the values that 10 rows or more hold, and round bounds and cuts for numbers. Baskets
    get one field, whose values are the items. A Stata, SPSS or SAS file adds its value labels.

    Args:
        data: A table or baskets.
        person: The column that names each row's person. It is left out, and a value must then be
            held by 10 people.
    """
    options = ReadOptions(**reading)
    if person is not None and options.columns and not find_name(person, options.columns):
        options = replace(options, columns=(*options.columns, person))
    if person is not None:
        options = replace(options, drop=[n for n in options.drop if not find_name(n, [person])])
    tally = tally_all(read_batches(data, options))
    if isinstance(tally, BasketTally):
        if person is not None:
            raise InputError("`schema --person` is for tables. Leave it out for baskets.")
        totals = np.array(list(tally.totals().values()))
        found = {options.item or "item": _draft_enum(options.item or "item", tally.values, totals)}
    else:
        categorical = stated_columns(tally.names, options)[1]
        who = None if person is None else match_name(person, tally.names, option="--person")
        found = {
            name: _draft_field(tally, at, who, name in categorical, options)
            for at, name in enumerate(tally.names)
            if name != who
        }
        for written, labels in TableSource(data, options).code_book().items():
            if (name := find_name(written, list(found))) is not None:
                values = texts_of(tally.values[tally.names.index(name)]).to_pylist()
                labels = tuple(label for label in labels if label not in options.missing)
                found[name] = _with_labels(name, found[name], labels, values)
    fields = tuple(field for field in found.values() if field is not None)
    if not fields:
        holders = "rows" if person is None else "people's rows"
        raise InputError(
            f"No value occurs in {LEAST_ROWS} {holders}, so there is nothing to draft."
        )
    if left_out := [name for name, field in found.items() if field is None]:
        warn(f"Left out, as the values are ids or all rare: {listing(left_out)}.")
    warn(
        "This draft was read from the rows. Review every value and bound before it counts as "
        "public: differential privacy does not cover what a schema shows."
    )
    return Schema(fields, ("", *options.missing), draft=True).to_document()


def _draft_field(
    tally: TableTally, at: int, person: str | None, categorical: bool, options: ReadOptions
) -> Field | None:
    name, totals = tally.names[at], tally.totals(at)
    holders, weights = (totals, totals) if person is None else _by_person(tally, at, person)
    held = holders > 0
    values, cuts = chosen(tally.values[at], held), cuts_of(name, options.cuts)
    if not (categorical or cuts) and identifies(name, values, totals[held]):
        return None
    numbers, holders, weights = numbers_in(values), holders[held], weights[held]
    text = np.isnan(numbers)
    if categorical or text.all() or not (cuts or is_quantity(values)):
        return _draft_enum(name, values, holders)
    if weights[~text].sum() < LEAST_ROWS:
        return None
    low, high, whole = _draft_bounds(numbers[~text], weights[~text])
    listed = _draft_enum(name, chosen(values, text), holders[text])
    field = Field(name, "integer" if whole else "number", None, low, high)
    field = replace(field, text_values=(listed and listed.enum) or ())
    if cuts:
        return replace(
            field, minimum=min(low, math.ceil(cuts[0]) - 1), maximum=max(high, cuts[-1]), cuts=cuts
        )
    spread = Spread.of(np.clip(numbers[~text], low, high), weights[~text])
    return _with_suggested_cuts(field, spread, low, high, options.bins)


def _with_labels(
    name: str, drafted: Field | None, labels: tuple[str, ...], values: list[str]
) -> Field | None:
    """The field with every label of its code book, in that order, however few rows hold it."""
    if drafted is None or not labels:
        return Field(name, enum=labels) if labels and {*values} <= {*labels} else drafted
    if drafted.enum is None:
        return replace(drafted, text_values=tuple(dict.fromkeys((*labels, *drafted.text_values))))
    return replace(drafted, enum=tuple(dict.fromkeys((*labels, *drafted.enum))))


def _by_person(tally: TableTally, at: int, person: str) -> tuple[Floats, Floats]:
    """For each value: the people who hold it, and its weight if each person weighs 1 in all."""
    people, places = tally.places[tally.names.index(person)], tally.places[at]
    size = len(tally.values[at])
    named = (people >= 0) & (people < len(tally.values[tally.names.index(person)]))
    known = named & (places >= 0) & (places < size)
    people, places = np.divmod(
        np.unique(people[known].astype(np.int64) * size + places[known]), max(size, 1)
    )
    weights = np.bincount(places, 1 / np.bincount(people)[people], size)
    return np.bincount(places, minlength=size).astype(np.float64), weights.astype(np.float64)


def _with_suggested_cuts(
    field: Field, spread: Spread, low: float, high: float, bins: BinCount
) -> Field:
    """Round quantiles with heavy values apart, and further cuts where a long tail thins out."""
    total = spread.below[-1]
    count = min(
        len(bins_of(spread, bins)) if bins == "auto" else bins, int(total // (2 * LEAST_ROWS))
    )
    if count < 2 or (spread.whole and high - low < MAX_UNBINNED):
        return field
    found = quantile_bins(spread, count, heavy=AUTO_HEAVY_SHARE, slack=0.1 / count)
    cuts = set(found.edges) - set(edges_around(found.apart, spread))
    # Values are taken to lie evenly in a bin, so an outer one must not be mostly empty.
    for end, inner in zip((low, high), found.edges[:1] + found.edges[-1:], strict=False):
        for _ in range(2):
            under = spread.under([inner])[0]
            depth = (under if end == low else total - under) / 4
            level = np.array([depth if end == low else total - depth])
            edge = round_edge(float(spread.quantiles(level)[0]), spread, depth / 3)
            if depth < 2 * LEAST_ROWS or abs(end - edge) < 2 * abs(edge - inner):
                break
            cuts.add(inner := edge)
    if low < 0 < high:
        cuts.add(0.0)
    inside = tuple(sorted(cut for cut in cuts - set(found.apart) if low < cut <= high))
    return replace(field, cuts=inside[: MAX_BINS - 1], apart=found.apart, suggested=True)


def _draft_bounds(numbers: Floats, weights: Floats) -> tuple[float, float, bool]:
    """Round bounds, and whether the numbers are whole."""
    order = np.argsort(numbers)
    numbers, through = numbers[order], np.cumsum(weights[order])
    # The very lowest and highest are somebody's own.
    depths = [LEAST_ROWS - 1e-6, through[-1] - LEAST_ROWS + 1e-6]
    low, high = numbers[np.searchsorted(through, depths)]
    digits = -math.floor(math.log10(abs(high - low) / 2 or 1))
    whole = bool(np.all(numbers == np.floor(numbers)))
    step = 10.0 ** -(digits := min(digits, 0) if whole else digits)
    bounds = (
        round(math.floor(low / step) * step, digits),
        round(math.ceil(high / step) * step, digits),
    )
    return min(bounds), max(bounds), whole


def _draft_enum(name: str, values: pa.Array, totals: Floats) -> Field | None:
    common = texts_of(chosen(values, totals >= LEAST_ROWS)).to_pylist()
    return Field(name, enum=natural_order(common)) if common else None

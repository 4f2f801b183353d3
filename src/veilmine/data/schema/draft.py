"""Drafting a schema from rows. A draft shows what the rows hold, so it is not public yet."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from veilmine._runtime.arrays import Floats
from veilmine.data.binning import Spread
from veilmine.data.cutting import (
    AUTO_HEAVY_SHARE,
    bins_of,
    check_cuts,
    edges_around,
    quantile_bins,
    round_edge,
)
from veilmine.data.infer import identifies, is_quantity
from veilmine.data.loading import read_batches, stated_columns, tally_all
from veilmine.data.schema.document import Field, Schema
from veilmine.data.schema.domain import cuts_of
from veilmine.data.schema.spelling import Spelling
from veilmine.data.tally import BasketTally, TableTally
from veilmine.data.values import chosen, natural_order, numbers_in, texts_of
from veilmine.errors import InputError, warn
from veilmine.io.layout.exact.scales import scale_of
from veilmine.io.names import find_name, listing, match_name
from veilmine.io.options import (
    MAX_BINS,
    MAX_UNBINNED,
    BinCount,
    DraftOptions,
    ReadOptions,
)
from veilmine.io.source import TableSource
from veilmine.io.times.scales import Scale
from veilmine.spec import takes

LEAST_ROWS = 10


@takes(DraftOptions)
def draft_schema(data: Any, spec: DraftOptions) -> dict[str, Any]:
    """A Frictionless Table Schema for `data`, to review before it counts as public.

    It lists the values that 10 rows or more hold, and round bounds and cuts for numbers. Baskets
    get one field, whose values are the items. A Stata, SPSS or SAS file adds its value labels.

    Args:
        data: A table or baskets.
    """
    options, person = spec.part(ReadOptions), spec.person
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
        who = None if person is None else match_name(person, tally.names, option="`--person`")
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
    scale = scale_of(values)
    numbers, holders, weights = numbers_in(values, scale), holders[held], weights[held]
    text = np.isnan(numbers)
    if categorical or text.all() or not (cuts or is_quantity(values)):
        return _draft_enum(name, values, holders)
    if weights[~text].sum() < LEAST_ROWS:
        return None
    low, high, whole = _draft_bounds(numbers[~text], weights[~text])
    listed = _draft_enum(name, chosen(values, text), holders[text])
    field = Field(name, "integer" if whole else "number", None, low, high)
    if scale is not None:
        low, high = _draft_times(numbers[~text], weights[~text], scale)
        field = Field(name, scale.kind, None, low, high, spelling=_draft_format(values, scale))
    field = replace(field, text_values=(listed and listed.enum) or ())
    if cuts:
        check_cuts(name, cuts, scale)
        under = scale.floor(cuts[0] - 1) if scale else math.ceil(cuts[0]) - 1
        return replace(field, minimum=min(low, under), maximum=max(high, cuts[-1]), cuts=cuts)
    spread = Spread.of(np.clip(numbers[~text], low, high), weights[~text], scale)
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
    if low < 0 < high and not (spread.scale and spread.scale.calendar):
        cuts.add(0.0)
    inside = tuple(sorted(cut for cut in cuts - set(found.apart) if low < cut <= high))
    return replace(field, cuts=inside[: MAX_BINS - 1], apart=found.apart, suggested=True)


def _inner_ends(numbers: Floats, weights: Floats) -> list[float]:
    """The values some rows in from either end: the very lowest and highest are somebody's own."""
    order = np.argsort(numbers)
    numbers, through = numbers[order], np.cumsum(weights[order])
    depths = [LEAST_ROWS - 1e-6, through[-1] - LEAST_ROWS + 1e-6]
    return [float(end) for end in numbers[np.searchsorted(through, depths)]]


def _draft_times(seconds: Floats, weights: Floats, scale: Scale) -> tuple[float, float]:
    """Bounds at whole years, months, days or the like, whichever add little to the span."""
    low, high = sorted(_inner_ends(seconds, weights))
    pairs = zip(scale.round_values(low), scale.round_values(high), strict=True)
    spans = [(start, end) for (start, _), (_, end) in pairs]
    start, end = next((s for s in spans if s[1] - s[0] <= 1.25 * (high - low)), spans[-1])
    return start, end if scale.kind == "duration" else scale.floor(end - 1)


def _draft_format(values: pa.Array, scale: Scale) -> Spelling:
    """The format of dates that need their order stated."""
    if scale.order is None:
        return Spelling()
    found = (re.match(r"\d\d?(\W)\d\d?\W(\d+)", text) for text in values.to_pylist())
    mark, year = next((each.groups() for each in found if each), ("/", "2024"))
    parts = [f"%{scale.order[0]}", f"%{scale.order[1]}", "%y" if len(year) == 2 else "%Y"]
    return Spelling(format=mark.join(parts) + " %H:%M:%S" * (scale.kind == "datetime"))


def _draft_bounds(numbers: Floats, weights: Floats) -> tuple[float, float, bool]:
    """Round bounds, and whether the numbers are whole."""
    low, high = _inner_ends(numbers, weights)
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

"""Drafting a schema from rows. A draft shows what the rows hold, so it is not public yet."""

import math
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from veilmine.checks import keywords
from veilmine.data.coding import read_batches, stated_columns, tally_all
from veilmine.data.infer import identifies, is_quantity, natural_order
from veilmine.data.schema.document import Field, Schema
from veilmine.data.tally import BasketTally
from veilmine.data.values import chosen, numbers_in, texts_of
from veilmine.errors import InputError, warn
from veilmine.io.arrow import Floats
from veilmine.io.names import listing
from veilmine.io.options import ReadKeywords, ReadOptions

LEAST_ROWS = 10


@keywords
def draft_schema(data: Any, **reading: Unpack[ReadKeywords]) -> dict[str, Any]:
    """A Frictionless Table Schema for `data`, to review before it counts as public.

    It lists the values that 10 rows or more hold, and round bounds for numbers. Baskets get one
    field, whose values are the items.
    """
    options = ReadOptions(**reading)
    tally = tally_all(read_batches(data, options))
    if isinstance(tally, BasketTally):
        totals = np.array(list(tally.totals().values()))
        found = {options.item or "item": _draft_enum(options.item or "item", tally.values, totals)}
    else:
        categorical = stated_columns(tally.names, options)[1]
        found = {
            name: _draft_field(name, tally.values[at], tally.totals(at), name in categorical)
            for at, name in enumerate(tally.names)
        }
    fields = tuple(field for field in found.values() if field is not None)
    if not fields:
        raise InputError(f"No value occurs in {LEAST_ROWS} rows, so there is nothing to draft.")
    if left_out := [name for name, field in found.items() if field is None]:
        warn(f"Left out, as the values are ids or all rare: {listing(left_out)}.")
    warn(
        "This draft was read from the rows. Review every value and bound before it counts as "
        "public: differential privacy does not cover what a schema shows."
    )
    return Schema(fields, ("", *options.missing), draft=True).to_document()


def _draft_field(name: str, values: pa.Array, totals: Floats, categorical: bool) -> Field | None:
    values, totals = chosen(values, totals > 0), totals[totals > 0]
    if not categorical and identifies(name, values, totals):
        return None
    if categorical or not is_quantity(values):
        return _draft_enum(name, values, totals)
    numbers = numbers_in(values)
    order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
    numbers, through = numbers[order], np.cumsum(totals[order])
    # The very lowest and highest are somebody's own.
    low, high = numbers[np.searchsorted(through, [LEAST_ROWS, through[-1] - LEAST_ROWS + 1])]
    digits = -math.floor(math.log10(abs(high - low) / 2 or 1))
    whole = bool(np.all(numbers == np.floor(numbers)))
    step = 10.0 ** -(digits := min(digits, 0) if whole else digits)
    bounds = (
        round(math.floor(low / step) * step, digits),
        round(math.ceil(high / step) * step, digits),
    )
    return Field(name, "integer" if whole else "number", None, min(bounds), max(bounds))


def _draft_enum(name: str, values: pa.Array, totals: Floats) -> Field | None:
    common = texts_of(chosen(values, totals >= LEAST_ROWS)).to_pylist()
    return Field(name, enum=natural_order(common)) if common else None

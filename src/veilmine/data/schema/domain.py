"""Columns that a schema declares. They depend on no row, so they are public."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilmine.data.binning import Bins
from veilmine.data.domain import MAX_CATEGORIES, OTHER, Column, Domain, too_many_categories
from veilmine.data.schema.document import Field, Schema, read_schema
from veilmine.errors import InputError
from veilmine.io.names import chosen_names, listing
from veilmine.io.options import MAX_UNBINNED, ReadOptions


def declared_column(field: Field, bins: int) -> Column | None:
    """The field's categories, or equal-width bins between its bounds; None if it has neither.

    A number outside the bounds falls in the nearest bin, and any other stray value is `OTHER`.
    """
    low, high, whole = field.minimum, field.maximum, field.type in ("integer", "year")
    if field.enum is not None:
        labels = [label for label in dict.fromkeys(field.enum) if label != OTHER]
    elif low is None or high is None or not field.numeric:
        return None
    elif whole and high - low < MAX_UNBINNED:
        labels = [str(number) for number in range(math.ceil(low), math.floor(high) + 1)]
    else:
        width = (high + whole - low) / bins
        digits = 1 - math.floor(math.log10(width)) if width else 0
        edges = np.round(low + width * np.arange(1, bins), min(digits, 0) if whole else digits)
        inner = sorted({edge for edge in edges.tolist() if low < edge <= high})
        return Column(field.name, (OTHER,), Bins.even(inner, low, high, whole=whole), closed=True)
    if len(labels) > MAX_CATEGORIES:
        raise too_many_categories(field.name, len(labels))
    return Column(field.name, (*labels, OTHER), closed=True)


def public_domain(schema: Schema, options: ReadOptions) -> Domain:
    """The domain of the schema's fields that `columns` and `drop` leave, all of them declared."""
    names = chosen_names([field.name for field in schema.fields], options)
    fields = {field.name: field for field in schema.fields}
    columns = {name: declared_column(fields[name], options.bins) for name in names}
    if vague := [name for name, column in columns.items() if column is None]:
        raise InputError(
            f"The schema gives neither constraints.enum nor a minimum and maximum for "
            f"{listing(vague)}. Add them, or leave those columns out with --drop."
        )
    return Domain(tuple(column for column in columns.values() if column is not None))


def public_items(schema: Schema, options: ReadOptions) -> Domain:
    """The items of baskets: the values of the schema's one field, or of the one named `item`."""
    field = schema.fields[0] if len(schema.fields) == 1 else schema.field(options.item or "item")
    if field is None or field.enum is None:
        raise InputError(
            'For baskets the schema needs a field "item" that lists the items in constraints.enum. '
            "`veilmine schema --baskets` drafts one."
        )
    return Domain.of_items(list(field.enum))


def with_missing(options: ReadOptions, tokens: Sequence[str] = ()) -> ReadOptions:
    """The options, with these tokens and those of their schema also read as empty cells."""
    declared = read_schema(options.schema).missing_values if options.schema is not None else ()
    missing = dict.fromkeys(filter(None, (*options.missing, *tokens, *declared)))
    return replace(options, missing=tuple(missing))

"""Columns that a schema declares. They depend on no row, so they are public."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilmine.data.binning import Bins
from veilmine.data.cutting import check_cuts, edges_around, round_edge
from veilmine.data.domain import MAX_CATEGORIES, OTHER, Column, Domain, too_many_categories
from veilmine.data.schema.document import Field, Schema, read_schema
from veilmine.data.values import numbers_in
from veilmine.errors import InputError
from veilmine.io.cells import text_array
from veilmine.io.names import chosen_names, find_name, listing, match_name
from veilmine.io.options import DEFAULT_BINS, MAX_UNBINNED, BinCount, Cuts, ReadOptions

_NO_ITEMS = (
    'For baskets the schema needs a field "item" that lists the items in constraints.enum, as '
    "'veilmine schema --baskets' writes."
)


def declared_column(field: Field, bins: BinCount | None) -> Column | None:
    """The field's categories, or bins between its bounds; None if it has neither.

    Bins begin at the field's cuts, or else are of equal width. A number outside the bounds falls
    in the nearest bin, and any other stray value is `OTHER`.
    """
    field = _with_bounds(field)
    low, high, whole = field.minimum, field.maximum, field.type in ("integer", "year")
    cut, scale = None, field.scale
    whole |= scale is not None and scale.kind != "duration"
    if field.enum is not None:
        labels = [*field.enum, *field.text_values]
    elif low is None or high is None or not field.numeric:
        return None
    elif whole and not scale and high - low < MAX_UNBINNED and (field.suggested or not field.cuts):
        labels = [*map(str, range(math.ceil(low), math.floor(high) + 1)), *field.text_values]
    else:
        cut = _declared_bins(
            field, low, high, whole, bins if isinstance(bins, int) else DEFAULT_BINS
        )
        labels = [text for text in field.text_values if text not in cut.labels]
    labels = [label for label in dict.fromkeys(labels) if label != OTHER]
    if len(labels) > MAX_CATEGORIES:
        raise too_many_categories(field.name, len(labels))
    return Column(field.name, (*labels, OTHER), cut, closed=True)


def _with_bounds(field: Field) -> Field:
    """A field that lists its numbers and has cuts, as one with bounds."""
    if not field.cuts or field.enum is None:
        return field
    numbers = numbers_in(text_array(field.enum), field.scale)
    texts = [text for text, number in zip(field.enum, numbers, strict=True) if np.isnan(number)]
    if not len(numbers := numbers[~np.isnan(numbers)]):
        raise InputError(f"The schema lists no numbers for {field.name!r}, so it cannot have cuts.")
    kind = field.type if field.scale else "number" if np.any(numbers % 1) else "integer"
    low, high = float(numbers.min()), float(numbers.max())
    return Field(field.name, kind, None, low, high, field.cuts, text_values=tuple(texts))


def _declared_bins(field: Field, low: float, high: float, whole: bool, count: int) -> Bins:
    edges: Sequence[float] = field.cuts
    scale = field.scale
    check_cuts(field.name, edges, scale)
    span = Bins.even((), low, high, whole=whole, scale=scale).spread
    if not edges and scale:
        steps = np.linspace(low, span.knots[-1], count + 1)[1:-1].tolist()
        edges = [e for at in steps if low < (e := round_edge(at, span, 0.3 / count)) <= high]
    elif not edges:
        width = (high + whole - low) / count
        digits = 1 - math.floor(math.log10(width)) if width else 0
        steps = low + width * np.arange(1, count)
        rounded = np.round(steps, min(digits, 0) if whole else digits).tolist()
        edges = [edge for edge in rounded if low < edge <= high]
    elif outside := [edge for edge in edges if not low < edge <= high]:
        raise InputError(
            f"The cut {span.text(outside[0])} of {field.name!r} leaves a bin beyond the schema's "
            f"bounds, {span.text(low)} to {span.text(high)}. Drop it, or widen the bounds."
        )
    apart = [value for value in field.apart if low <= value <= high]
    around = edges_around(apart, span)
    cut = Bins.even(sorted({*edges, *around}), low, high, whole=whole, apart=apart, scale=scale)
    return replace(cut, equal_width=not (field.cuts or apart), decimals=field.decimals)


def has_own_cuts(field: Field) -> bool:
    """Whether a field's bins are the user's, which `--bins auto` leaves alone."""
    return bool(field.cuts) and not field.suggested


def with_cuts(schema: Schema, cuts: Cuts | None) -> Schema:
    """The schema, with these cuts in place of its fields' own."""
    fields = tuple(
        replace(field, cuts=own, apart=(), suggested=False)
        if (own := cuts_of(field.name, cuts))
        else field
        for field in schema.fields
    )
    return replace(schema, fields=fields)


def cuts_of(name: str, cuts: Cuts | None) -> tuple[float, ...]:
    """The cuts of the column of that name, in any letter case."""
    return tuple(cuts[found]) if cuts and (found := find_name(name, list(cuts))) else ()


def stated_cuts(options: ReadOptions, earlier: Cuts | None = None) -> Cuts:
    """The user's cuts: those of the options, else of their schema, else `earlier` ones."""
    fields, cuts = read_schema(options.schema).fields, dict(options.cuts or {})
    for others in ({each.name: each.cuts for each in fields if has_own_cuts(each)}, earlier or {}):
        cuts |= {name: own for name, own in others.items() if not cuts_of(name, cuts)}
    return cuts


def stated_fields(names: Sequence[str], options: ReadOptions) -> tuple[dict[str, Field], set[str]]:
    """Each column as the schema and `--cuts` state it, and those that `--categorical` names."""
    categorical = {
        match_name(each, names, option="`--categorical`") for each in options.categorical
    }
    for cut in options.cuts or ():
        if match_name(cut, names, option="`--cuts`") in categorical:
            raise InputError(f"Column {cut!r} is in both `--cuts` and `--categorical`. Choose one.")
    schema = read_schema(options.schema)
    fields = (replace(schema.field(name) or Field(name, "any"), name=name) for name in names)
    with_own = with_cuts(Schema(tuple(fields)), options.cuts).fields
    return dict(zip(names, with_own, strict=True)), categorical


def public_domain(schema: Schema, options: ReadOptions) -> Domain:
    """The domain of the schema's fields that `columns` and `drop` leave, all of them declared."""
    names = chosen_names([field.name for field in schema.fields], options)
    fields, _ = stated_fields(names, replace(options, schema=schema.to_document(), categorical=()))
    columns = {name: declared_column(fields[name], options.bins) for name in names}
    if vague := [name for name, column in columns.items() if column is None]:
        raise InputError(
            f"The schema gives neither constraints.enum nor a minimum and maximum for "
            f"{listing(vague)}. Add them, or leave those columns out with `--drop`."
        )
    return Domain(tuple(column for column in columns.values() if column is not None))


def listed_items(
    schema: Schema, options: ReadOptions, person: str | None = None
) -> list[str] | None:
    """The items of baskets: the values of the schema's one field, or of the one named `item`.

    None if that field lists no values.
    """
    fields = [each for each in schema.fields if not (person and find_name(each.name, [person]))]
    field = fields[0] if len(fields) == 1 else schema.field(options.item or "item")
    if field is None:
        raise InputError(_NO_ITEMS)
    return None if field.enum is None else list(field.enum)


def public_items(schema: Schema, options: ReadOptions) -> Domain:
    """The `listed_items`, which must be there."""
    if (items := listed_items(schema, options)) is None:
        raise InputError(_NO_ITEMS)
    return Domain.of_items([each for each in items if each != OTHER])


def with_selection(options: ReadOptions) -> ReadOptions:
    """The options for a table, of which a schema selects the columns unless `columns` does."""
    if options.columns or (schema := read_schema(options.schema)).partial:
        return options
    unread = [*options.drop, *filter(None, [options.row_weight])]
    names = [field.name for field in schema.fields if not find_name(field.name, unread)]
    if not names:
        raise InputError("No column of the schema is left to read. Check `--drop`.")
    return replace(options, columns=names)


def without_selection(options: ReadOptions) -> ReadOptions:
    """The options, with a schema that only says how to read the columns that it lists."""
    if options.schema is None:
        return options
    return replace(options, schema=replace(read_schema(options.schema), partial=True).to_document())


def with_missing(options: ReadOptions, tokens: Sequence[str] = ()) -> ReadOptions:
    """The options, with these tokens and those of their schema also read as empty cells."""
    weight = (schema := read_schema(options.schema)).field(options.row_weight or "")
    if weight and (weight.spelling.has_marks or any(weight.spelling.missing_values or ())):
        raise InputError(
            f"The `--row-weight` field {weight.name!r} cannot have its own decimalChar, groupChar, "
            "bareNumber or missingValues. Use `--decimal` and `--missing`."
        )
    missing = dict.fromkeys(filter(None, (*options.missing, *tokens, *schema.shared_missing)))
    return replace(options, missing=tuple(missing))

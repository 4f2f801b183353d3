"""`look`: from a source and whatever is public of it, to the domain that a release is made in."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from veilmine._runtime.arrays import Ints
from veilmine.data.domain import OTHER, Domain
from veilmine.data.hierarchy import read_hierarchy
from veilmine.data.schema.document import Field
from veilmine.data.schema.domain import cuts_of, declared_column, listed_items, stated_fields
from veilmine.data.sums import Source
from veilmine.density.density import Density
from veilmine.errors import InputError, warn
from veilmine.guarantee.provenance import Period
from veilmine.io.layout.held import HeldReader
from veilmine.io.layout.layout import Layout
from veilmine.io.names import find_name, listing
from veilmine.io.options import BinCount, ReadOptions, columns_in, refuse_cuts_of_baskets
from veilmine.privacy.dp.bounded_rows import OwnedRows, weight_bound
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.items import (
    find_items,
    more_items,
    mostly_unlisted,
    unknown_among,
    with_named,
)
from veilmine.privacy.dp.look.named import ADJUST, GIVEN, TARGET, Named
from veilmine.privacy.dp.look.reading import find_columns, open_reader, public_schema, read_cells
from veilmine.privacy.dp.look.table import Draft, TableLook
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.privacy.dp.tables.outcome import MAX_ADJUSTED

MAX_COLUMNS = 200


@dataclass(frozen=True, kw_only=True)
class Asked:
    """The options of a look. With `bins` of None, the look chooses how many."""

    options: ReadOptions
    bins: BinCount | None = None
    named: Sequence[Named] = ()
    """What must be among the columns or items, for the release to be of use."""
    max_rows: int = 1
    for_schema: bool = False
    earlier: Density | None = None
    """That of a release to go on from. Its bins stay, and it may gain categories or items."""
    code_book: Mapping[str, Sequence[str]] | None = None
    """The labels that files declare, if the source is not those files."""


@dataclass(frozen=True, eq=False)
class Looked:
    """The result of a look: the domain, also as a schema's `fields`, and the rows to sum over."""

    cells: Sums[OwnedRows]
    domain: Domain
    fields: Sequence[Field] = ()
    filled: Mapping[int, Ints] = field(default_factory=dict)
    """For a column, the codes that were seen to hold rows."""
    left_out: tuple[str, ...] = ()


def look(sums: Sums[Source], asked: Asked, allowance: Allowance) -> Looked:
    """Refuse what the options alone rule out, and then spend the `allowance`."""
    layout = open_reader(sums.source, asked.options).layout
    if asked.earlier is not None and asked.earlier.domain.baskets != layout.baskets:
        kinds = ("a table", "baskets")[:: 1 if layout.baskets else -1]
        raise InputError("The release of `--update` is of {}; it cannot take {}.".format(*kinds))
    if layout.baskets:
        return _look_at_baskets(sums, asked, allowance)
    # Bins of one period's dates would not suit the next.
    period = None if asked.options.columns else asked.options.period
    if layout.unnamed:
        names = (
            asked.earlier.domain.names
            if asked.earlier
            else find_columns(sums, asked.options, allowance)
        )
        asked = replace(asked, options=replace(asked.options, columns=names, drop=()))
    return _look_at_table(sums, asked, allowance, [Period.parse(period).column] if period else [])


def refuse_for_baskets(options: ReadOptions) -> None:
    """Refuse the options that a private run takes for tables alone."""
    refuse_cuts_of_baskets(options)
    if options.row_weight is not None:
        raise InputError("With `--epsilon`, `--row-weight` is for tables. Give each item a column.")


def _look_at_baskets(sums: Sums[Source], asked: Asked, allowance: Allowance) -> Looked:
    options, schema = asked.options, public_schema(asked.options)
    refuse_for_baskets(options)
    hierarchy = read_hierarchy(options.hierarchy, options.level)
    listed = None if schema is None else listed_items(schema, options, sums.source.person)
    if hierarchy is not None:
        listed = hierarchy.items
    reader = open_reader(sums.source, options)
    groups = [name for each in options.groups if (name := find_name(each, reader.header))]
    # With no header, only the items that are found tell a column to join from a misspelled item.
    named = [e for e in asked.named if reader.layout.headless or not find_name(e.text, groups)]
    for each, error in unknown_among(listed, named) if listed else ():
        if not find_name(columns_in(each.text)[0], groups):
            raise error
    if sums.spending and (listed is None or groups):
        sums.spending.require_delta()
    cells, layout = read_cells(sums, options, allowance, asked.max_rows, hierarchy)
    if listed is None and asked.earlier is not None:
        items = more_items(
            cells, allowance, [*asked.earlier.domain.names, *asked.earlier.unmodelled]
        )
        items = with_named(cells, allowance, items, named)
    elif listed is None:
        items = find_items(cells, allowance, named, layout.units)
    else:
        items = [each for each in listed if each != OTHER]
        if OTHER not in listed and mostly_unlisted(cells, allowance, items, layout.units):
            raise InputError(
                "By the noisy counts, most baskets hold no item of the "
                f"{'`--hierarchy`' if hierarchy else '`--schema`'}. Check how the items are "
                "spelled, and `--separator`"
                + ("." if hierarchy else f'. If the list is short on purpose, add "{OTHER}" to it.')
            )
        if groups:
            items = more_items(cells, allowance, items, tuple(f"{name}=" for name in groups))
            items = with_named(cells, allowance, items, named)
    return Looked(cells, Domain.of_items(items), [Field(options.item or "item", enum=(*items,))])


def _look_at_table(
    sums: Sums[Source], asked: Asked, allowance: Allowance, unwanted: Sequence[str]
) -> Looked:
    options, reader = asked.options, open_reader(sums.source, asked.options)
    if options.hierarchy is not None:
        raise InputError("`--hierarchy` is for baskets. Add `--baskets`, or leave it out.")
    if len(names := reader.layout.names) > MAX_COLUMNS:
        raise InputError(
            f"With `--epsilon` a table may have {MAX_COLUMNS} columns, not {len(names):,}. "
            "Choose some with `--columns`."
        )
    weight_bound(options)
    asked = replace(asked, named=[each.among(names) for each in asked.named])
    target = next((each.column for each in asked.named if each.option == TARGET), None)
    book = asked.code_book or (reader.code_book if isinstance(reader, HeldReader) else {})
    for each in asked.named:
        each.ends()  # This refuses a range that has no numbers.
        if each.sign == "!=" and each.option != GIVEN:
            raise InputError(
                f"{each.option} takes a column, a value or a range, not {each.text!r}."
            )
    strata = {each.column for each in asked.named if each.option == ADJUST}
    if target in strata:
        raise InputError("The `--target` cannot be adjusted for. Name others in `--adjust`.")
    if target and len(strata) > MAX_ADJUSTED:
        raise InputError(f"With `--epsilon`, `--adjust` takes {MAX_ADJUSTED} columns at most.")
    # This refuses a bad cut before anything is charged.
    declared = [
        declared_column(each.field, asked.bins) for each in _drafts(reader.layout, asked, {})
    ]
    if sums.spending and None in declared:
        sums.spending.require_delta()
    cells, layout = read_cells(sums, options, allowance, asked.max_rows)
    looking = TableLook(
        cells, allowance, layout.units, asked.bins, target, sums.source.person, asked.for_schema
    )
    drafts = _drafts(layout, asked, book)
    drafts = [e for e in drafts if e.stated or not find_name(e.field.name, unwanted)] or drafts
    if asked.earlier is not None:
        return Looked(cells, looking.extended(asked.earlier.domain, drafts))
    found = looking.complete(drafts, asked.named)
    kept = [each.column.name for each in found]
    left_out = tuple(each.field.name for each in drafts if each.field.name not in kept)
    if left_out:
        warn(
            f"Left out, as their values are names, ids or all rare: {listing(left_out)}. To keep "
            "the common values of such a column, name it in `--categorical`."
        )
    domain, filled = Domain(tuple(each.column for each in found)), [each.filled for each in found]
    return Looked(cells, domain, [each.field for each in found], dict(enumerate(filled)), left_out)


def _drafts(layout: Layout, asked: Asked, code_book: Mapping[str, Sequence[str]]) -> list[Draft]:
    """What the schema and the options state of each column, and else what the votes say."""
    options, drafts = asked.options, []
    fields, labelled = stated_fields(layout.names, options)
    for column in layout.columns:
        own = fields[name := column.name]
        stated = own.type != "any" or name in labelled or bool(cuts_of(name, options.cuts))
        if own.type == "any" and own.enum is None and name not in labelled:
            own = replace(own, type="string" if column.kind in (None, "text") else str(column.kind))
        if own.cuts and not own.numeric and own.enum is None:
            own = replace(own, type="number")
        if own.numeric and own.decimals is None:
            own = replace(own, decimals=column.decimals)
        labels = code_book.get(find_name(name, list(code_book)) or "", ())
        candidates = [each for each in labels if each not in options.missing]
        items = [each for each in asked.named if each.column == name and each.option != GIVEN]
        candidates += [each.value for each in items if each.value and not each.ends()]
        ends = {end for each in items for end in each.ends()}
        if ends and own.numeric and own.enum is None and not own.cuts:
            if own.scale or own.type == "integer":
                ends = {own.scale.ceil(end) if own.scale else float(math.ceil(end)) for end in ends}
            own = replace(own, cuts=tuple(sorted(ends)), suggested=False)
        drafts.append(Draft(own, stated, tuple(dict.fromkeys(candidates))))
    return drafts

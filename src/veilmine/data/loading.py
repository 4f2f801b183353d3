"""Loading data for an exact run: reading it, finding its domain, and encoding its rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from veilmine._runtime import progress
from veilmine._runtime.threads import parallel_map
from veilmine.data.declared import stated_column
from veilmine.data.domain import EMPTY, MAX_COLUMNS, Column, Domain
from veilmine.data.encoding import encode
from veilmine.data.hierarchy import read_hierarchy
from veilmine.data.infer import Profile, identifies, pooled_column
from veilmine.data.rows import Rows
from veilmine.data.schema.cells import respelled
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import (
    cuts_of,
    declared_column,
    has_own_cuts,
    stated_cuts,
    stated_fields,
    with_missing,
    with_selection,
)
from veilmine.data.tally import BasketTally, TableTally, Tally, in_fixed_point, joined, tally_of
from veilmine.data.values import codes_of, natural_order
from veilmine.data.weights import RowWeights, WeightedBatch
from veilmine.errors import InputError, warn
from veilmine.io.cells import chosen
from veilmine.io.layout import reader
from veilmine.io.layout.exact.reading import read_exact
from veilmine.io.lists import with_item
from veilmine.io.locations.paths import peekable
from veilmine.io.names import find_name, listing
from veilmine.io.options import Cuts, ReadOptions, refuse_cuts_of_baskets
from veilmine.io.source import TableSource

Batch: TypeAlias = pa.RecordBatch | pa.ListArray

UNSEEN_CODE = np.iinfo(np.uint16).max
WEIGHTLESS = "There is no row with a `--row-weight` above 0."


def read_batches(data: Any, options: ReadOptions, baskets: bool | None = None) -> Iterator[Batch]:
    """The batches of a table or baskets, for callers that take no `--row-weight`."""
    if options.row_weight is not None:
        raise InputError(
            "`--row-weight` is for learning, mining and `confirm`, and has no meaning here. Leave "
            "it out, and name its column in `--drop` if that should not be read."
        )
    return read_rows(data, options, baskets)


def read_rows(
    data: Any, options: ReadOptions, baskets: bool | None = None, person: str | None = None
) -> Iterator[Batch | WeightedBatch]:
    """The batches, with any weights. A `person` stays a column, or is the item `COLUMN=id`."""
    for batch in read_units(data, options, baskets, person):
        rows = batch.rows
        if person is not None and batch.persons is not None:
            rows = with_item(rows, f"{person}=", batch.persons)
        if batch.weights is None:
            yield rows
        elif (kept := batch.weights > 0).any():
            yield WeightedBatch(chosen(rows, kept), batch.weighted_by, batch.weights[kept])


def read_units(
    data: Any, options: ReadOptions, baskets: bool | None = None, person: str | None = None
) -> Iterator[reader.Batch]:
    """Batches from the reader that suits the data, or the one that `baskets` insists on."""
    options = with_missing(options)
    data = peekable(data)
    if baskets is not None:
        if options.baskets is (not baskets) or (options.item is not None and not baskets):
            kinds = ("a table", "baskets")
            raise InputError(
                f"The model is of {kinds[baskets]}; it cannot take {kinds[not baskets]}."
            )
        options = replace(options, baskets=baskets)
    baskets = TableSource(data, options).holds_baskets()
    schema = read_schema(None if baskets else options.schema)
    hierarchy = read_hierarchy(options.hierarchy, options.level)
    if baskets:
        refuse_cuts_of_baskets(options)
    elif hierarchy is not None:
        raise InputError(
            "`--hierarchy` is for baskets. Add `--baskets`, or `--basket-id` and `--item`."
        )
    options = options if baskets else with_selection(options)
    if person is not None and not baskets:
        kept = options.columns and (*options.columns, person)
        dropped = [name for name in options.drop if not find_name(name, [person])]
        options, person = replace(options, columns=kept, drop=dropped), None
    source = TableSource(data, options)
    stated = list(map(stated_column, schema.fields))
    batches = read_exact(
        source, baskets=baskets, person=person, stated=stated, most_columns=MAX_COLUMNS
    )
    with progress.task("Reading rows") as advance:
        for place, batch in enumerate(batches):
            rows = respelled(batch.rows, schema)
            if hierarchy is not None and place == 0:
                hierarchy.check(rows.flatten().unique().to_pylist(), options.groups)
            rows = rows if hierarchy is None else hierarchy.applied(rows, options.groups)
            yield batch._replace(rows=rows)
            advance(len(rows))


def cells_of(batch: Batch | WeightedBatch) -> Batch:
    """The rows or baskets of a batch, without any weights."""
    return batch.rows if isinstance(batch, WeightedBatch) else batch


def tally_batch(batch: Batch | WeightedBatch, names: Sequence[str] | None = None) -> Tally:
    """The rows of a batch with any weights; of a table, the columns `names` if they are given."""
    cells = cells_of(batch)
    tally = tally_of(cells if names is None else with_columns(cells, names))
    if isinstance(batch, WeightedBatch):
        return replace(tally, row_weights=RowWeights.of(batch.column, batch.weights))
    return tally


def with_columns(batch: pa.RecordBatch, names: Sequence[str]) -> pa.RecordBatch:
    """The columns that a model needs, in its order and spelling."""
    present = batch.schema.names
    found = [find_name(name, present) for name in names]
    if lacking := [name for name, match in zip(names, found, strict=True) if match is None]:
        raise InputError(
            f"The data lacks the model's column {listing(lacking)}. It has {listing(present)}."
        )
    return batch.select(found).rename_columns(list(names))


def stated_columns(
    names: Sequence[str], options: ReadOptions
) -> tuple[dict[str, Column], set[str]]:
    """The columns that the schema settles, and the names of those that are not to be binned."""
    declared, (fields, categorical) = {}, stated_fields(names, options)
    for name, field in fields.items():
        if column := declared_column(field, options.bins):
            if not column.bins or options.bins != "auto" or has_own_cuts(field):
                declared[name] = column
        elif not (field.numeric or field.cuts or field.type == "any"):
            categorical.add(name)
    return declared, categorical


def hint_at_crowded_bins(
    tally: TableTally, declared: Mapping[str, Column], unit: float = 1
) -> None:
    """Warn of each declared column whose equal bins do not suit the rows, each of weight `unit`."""
    for at, name in enumerate(tally.names):
        column = declared.get(name)
        if column and (bins := column.bins) and bins.equal_width and len(bins) >= 4:
            codes = codes_of(tally.values[at], column)
            binned = np.bincount(codes, tally.totals(at), column.size)[1 : 1 + len(bins)] / unit
            if binned.max() > max(0.6 * binned.sum(), 100):
                warn(
                    f"Most rows of {name!r} fall in one of its equal bins, "
                    f"{bins.labels[int(binned.argmax())]}. Try `--bins auto`, or `--cuts`."
                )


def profiles_of(
    tally: TableTally,
    factor: float,
    *,
    categorical: Collection[str],
    settled: Collection[str],
    cuts: Cuts | None = None,
    aged: bool = False,
) -> dict[str, Profile]:
    """A profile of each column but the identifiers; the `settled` ones need no look.

    The weights of `aged` or weighted rows do not tell how common they are.
    """
    aged = aged or tally.row_weights is not None
    unweighted = tally.unweighted() if aged else tally

    def profile(column: int) -> Profile | None:
        name, values = tally.names[column], tally.values[column]
        if name in settled:
            return Profile()
        totals = tally.totals(column)
        occurrences = unweighted.totals(column) if aged else totals
        named = name in categorical or cuts_of(name, cuts)
        if not named and identifies(name, values, occurrences):
            return None
        return Profile.of_values(values, totals, factor, categorical=name in categorical)

    found = dict(zip(tally.names, parallel_map(profile, range(len(tally.names))), strict=True))
    if left_out := [name for name, each in found.items() if each is None]:
        if len(left_out) == len(found):
            raise InputError(
                f"Every column looks like names or ids: {listing(left_out)}. If these are baskets, "
                "add `--baskets`; to keep a column as it is, name it in `--categorical`."
            )
        warn(
            f"Left out, as the values look like names or ids: {listing(left_out)}. "
            "To keep such a column, name it in `--categorical`."
        )
    return {name: each for name, each in found.items() if each is not None}


def domain_of(tally: Tally, options: ReadOptions) -> Domain:
    """The domain of data that is all in hand."""
    if isinstance(tally, BasketTally):
        return Domain.of_items(list(natural_order(tally.values.to_pylist())))
    declared, categorical = stated_columns(tally.names, options)
    unit = tally.weights.sum() / tally.row_weights.whole.effective if tally.row_weights else 1
    hint_at_crowded_bins(tally, declared, unit)
    cuts = stated_cuts(options)
    profiles = profiles_of(tally, 1 / unit, categorical=categorical, settled=declared, cuts=cuts)
    return Domain(
        tuple(
            declared.get(name)
            or pooled_column(
                name,
                [each],
                bins=options.bins,
                categorical=name in categorical,
                cuts=cuts_of(name, cuts),
            )
            for name, each in profiles.items()
        )
    )


def encode_batches(
    data: Any, options: ReadOptions, domain: Domain, *, unseen: int = EMPTY
) -> Iterator[Rows]:
    """The rows of the data in a known domain, in order, batch by batch."""
    names = None if domain.baskets else domain.names
    for batch in read_batches(data, options, domain.baskets):
        yield encode(tally_batch(batch, names), domain, unseen=unseen)


def encode_in_order(data: Any, options: ReadOptions) -> tuple[Domain, Rows]:
    """All rows, in order and each of weight 1, with the domain that they show."""
    tally = joined([tally_of(batch) for batch in read_batches(data, options)])
    domain = domain_of(tally, options)
    return domain, encode(tally, domain)


def encode_weighted(
    data: Any, options: ReadOptions, domain: Domain | None = None
) -> tuple[Domain, Rows, RowWeights | None]:
    """The domain, given or found; the distinct rows in it; and the sums of any row weights."""
    batches = read_rows(data, options, None if domain is None else domain.baskets)
    tally = tally_all(batches, None if domain is None or domain.baskets else domain.names)
    with progress.task("Coding rows", 1):
        domain = domain_of(tally, options) if domain is None else domain
        return domain, encode(tally, domain), tally.row_weights


def tally_all(
    batches: Iterable[Batch | WeightedBatch], names: Sequence[str] | None = None
) -> Tally:
    """The rows of all batches, with equal ones collapsed as they come."""
    parts: list[Tally] = []
    for part in parallel_map(lambda batch: tally_batch(batch, names).collapsed(), batches):
        parts.append(part)
        if sum(each.cells for each in parts[1:]) > max(parts[0].cells, 1 << 23):
            parts = [joined(parts).collapsed()]
    if not parts:
        raise InputError(WEIGHTLESS)
    with progress.task("Collapsing equal rows", 1):
        return in_fixed_point(joined(parts).collapsed())

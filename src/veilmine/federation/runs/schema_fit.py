"""How a site's rows fit a schema. What is found quotes cells, so it is for the owner alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, cast

import msgspec
import numpy as np

from veilmine.data.domain import OTHER, Domain
from veilmine.data.loading import read_batches, tally_all, with_columns
from veilmine.data.schema.document import Schema, read_schema
from veilmine.data.schema.domain import (
    declared_column,
    public_domain,
    public_items,
    without_selection,
)
from veilmine.data.sums import Source
from veilmine.data.tally import BasketTally, TableTally
from veilmine.data.values import codes_of, numbers_in
from veilmine.errors import InputError, as_written
from veilmine.federation.runs.sources import table_source
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.policy import Policy
from veilmine.guarantee.options import MAX_ROWS
from veilmine.io.names import find_name
from veilmine.io.options import DEFAULT_BINS, ReadOptions, SchemaSource
from veilmine.io.readers.objects import texts_of
from veilmine.privacy.dp.bounded_rows import Coded
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.reading import read_cells
from veilmine.privacy.dp.noisy_sums import LocalSums
from veilmine.series.read.exact import read_series

_EXAMPLES = 5


@dataclass(frozen=True)
class ColumnFit:
    """A column's filled cells, and those that the schema does not know or bound."""

    name: str
    filled: int
    unknown: int
    out_of_bounds: int
    examples: list[str]
    """The commonest of the cells that miss the schema."""

    @property
    def share(self) -> float:
        return (self.unknown + self.out_of_bounds) / max(self.filled, 1)

    def __str__(self) -> str:
        return f"{self.share:.0%} of {self.name}, such as {self.examples[0]!r:.60}"


def check_fit(source: Source, stated: Any, columns: Sequence[str], policy: Policy) -> None:
    """Refuse an exact run if much of one of its columns is outside its schema.

    The error is an `InputError`, which only this site's own log shows.
    """
    if not (stated and columns and source.data):
        return
    schema, batches = read_schema(stated), read_batches(source.data, _reading(source, stated))
    tally = tally_all(with_columns(batch, columns) for batch in batches)
    assert isinstance(tally, TableTally)
    fields = filter(None, map(schema.field, columns))
    domain = Domain(tuple(filter(None, (declared_column(each, DEFAULT_BINS) for each in fields))))
    fits = _column_fits(tally, schema, domain)
    if misfits := [str(each) for each in fits if each.share > policy.max_outside_schema]:
        raise InputError(
            f"The run's schema does not fit this site's data. Outside its categories or bounds "
            f"are {'; '.join(misfits)}. See 'veilmine site check'. Correct the spelling "
            "(`--recode`) or the unit, or the schema, or raise max_outside_schema in site.toml."
        )


def describe_fit(dataset: Dataset, source: SchemaSource | None, policy: Policy) -> dict[str, Any]:
    """Return what `veilmine site check` prints of a table or baskets."""
    schema = None if source is None else replace(read_schema(source), draft=False)
    options = ReadOptions(schema=None if schema is None else schema.to_document())
    rows = table_source(dataset, (), options.schema, private=False)
    if not rows.data:
        return {"rows": 0, "columns": [], "missing": [], "problems": []}
    tally = tally_all(read_batches(rows.data, _reading(rows, options.schema)))
    lacking: list[str] = []
    if schema is None:
        filled = [] if isinstance(tally, BasketTally) else list(enumerate(tally.names))
        fits = [
            ColumnFit(name, int(cast(TableTally, tally).totals(at).sum()), 0, 0, [])
            for at, name in filled
        ]
        return _described(tally, fits, [], [])
    if isinstance(tally, BasketTally):
        domain = public_items(schema, options)
        fits, problems = [_item_fit(tally, domain)], []
    else:
        names = public_domain(schema, ReadOptions()).names
        lacking = [n for n in names if not (find_name(n, tally.names) and dataset.shares(n))]
        problems = [f"It has or shares no column {name!r}." for name in lacking]
        if len(lacking) == len(names):
            problems += ["If it holds baskets, share it with `--baskets`."] * (len(names) == 1)
            return _described(tally, [], lacking, problems)
        domain = public_domain(schema, ReadOptions(drop=lacking))
        fits = _column_fits(tally, schema, domain)
    limit = policy.max_outside_schema
    problems += [f"Outside the schema are {each}." for each in fits if each.share > limit]
    problems += _private_misreads(dataset, options, domain, fits)
    unit = dataset.privacy_unit
    if unit not in policy.privacy_units and not dataset.allow_exact_counts:
        problems.append(f'No run can use it. Add "{unit}" to privacy_units in site.toml.')
    return _described(tally, fits, lacking, problems)


def describe_series(dataset: Dataset) -> dict[str, Any]:
    """Return what `veilmine site check` prints of series."""
    series = read_series(dataset.paths(), dataset.series_options(), by_clock=False)
    spacings = [each.timeline and each.timeline.spacing for each in series]
    listed = [
        {"name": each.name, "readings": len(each), "interval": spacing}
        for each, spacing in zip(series, spacings, strict=True)
    ]
    intervals = {each.timeline.spacing for each in series if each.timeline and len(each) > 2}
    differ = f"Its series have several intervals: {', '.join(sorted(intervals))}. See --resample."
    return {"series": listed, "problems": [differ] * (len(intervals) > 1)}


def _reading(source: Source, schema: Any) -> ReadOptions:
    return without_selection(replace(source.options, schema=schema))


def _described(
    tally: TableTally | BasketTally, fits: list[ColumnFit], lacking: list[str], problems: list[str]
) -> dict[str, Any]:
    weights = tally.weights if isinstance(tally, TableTally) else tally.rows.weights
    columns = [asdict(each) for each in fits]
    return {
        "rows": int(weights.sum()),
        "columns": columns,
        "missing": lacking,
        "problems": problems,
    }


def _column_fits(tally: TableTally, schema: Schema, domain: Domain) -> list[ColumnFit]:
    fits = []
    for column in domain.columns:
        at = tally.names.index(find_name(column.name, tally.names) or column.name)
        values, totals, field = tally.values[at], tally.totals(at), schema.field(column.name)
        unknown = codes_of(values, column) == column.codes[OTHER]
        beyond = np.zeros_like(unknown)
        if column.bins and field and field.minimum is not None and field.maximum is not None:
            numbers = numbers_in(values, column.scale)
            beyond = ~unknown & ((numbers < field.minimum) | (numbers > field.maximum))
        missed = np.flatnonzero(unknown | beyond)
        commonest = missed[np.argsort(-totals[missed], kind="stable")][:_EXAMPLES]
        examples = [texts_of(values[place : place + 1])[0].as_py() for place in commonest]
        counts = (int(each.sum()) for each in (totals, totals[unknown], totals[beyond]))
        filled, strange, far = counts
        fits.append(ColumnFit(column.name, filled, strange, far, examples))
    return fits


def _item_fit(tally: BasketTally, items: Domain) -> ColumnFit:
    totals, listed = tally.totals(), set(items.names)
    unknown = sorted(totals.keys() - listed, key=lambda name: (-totals[name], name))
    missed = int(sum(totals[name] for name in unknown))
    return ColumnFit("item", int(sum(totals.values())), missed, 0, unknown[:_EXAMPLES])


def _private_misreads(
    dataset: Dataset, options: ReadOptions, domain: Domain, fits: list[ColumnFit]
) -> list[str]:
    """Return where a private run, which reads by the layout of `share`, would lose cells."""
    try:
        whole = msgspec.structs.replace(dataset, max_rows=None)
        sums = LocalSums.of(table_source(whole, domain.names, options.schema, private=True), None)
        chosen = replace(options, columns=() if domain.baskets else domain.names)
        held: Any = read_cells(sums, chosen, Allowance(), MAX_ROWS)[0].view(Coded(domain))
    except InputError as error:
        return [f"A run with `--epsilon` cannot read it. {as_written(error)}"]
    totals = np.split(held.rows.totals() / held.row_weight, domain.starts[1:-1])
    if domain.baskets:
        kept = [sum(each[1] for each in totals)]
    else:
        pairs = zip(totals, domain.columns, strict=True)
        kept = [own[1:].sum() - own[column.codes[OTHER]] for own, column in pairs]
    return [
        f"A run with `--epsilon` would lose {lost / fit.filled:.0%} more of {fit.name}. Share it "
        "again if its layout has changed, and name a person in every row."
        for fit, count in zip(fits, kept, strict=True)
        if (lost := fit.filled - fit.unknown - count) > 0.01 * fit.filled
    ]

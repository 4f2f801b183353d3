"""How a site's rows fit a schema. What is found quotes cells, so it is for the owner alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from veilmine.data.domain import OTHER
from veilmine.data.loading import read_batches, tally_all, with_columns
from veilmine.data.schema.document import Field, Schema, read_schema
from veilmine.data.schema.domain import declared_column, public_items, without_selection
from veilmine.data.sums import Source
from veilmine.data.tally import BasketTally, TableTally
from veilmine.data.values import codes_of, numbers_in
from veilmine.errors import InputError, as_written
from veilmine.federation.runs.shared_rows import SharedRows
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.policy import Policy
from veilmine.io.names import find_name
from veilmine.io.options import DEFAULT_BINS, ReadOptions, SchemaSource
from veilmine.io.readers.objects import texts_of
from veilmine.series.read.exact import read_series

_EXAMPLES = 5


@dataclass(frozen=True)
class ColumnFit:
    """A column's filled cells, and those that the schema does not know or bound."""

    name: str
    filled: int
    unknown: int = 0
    out_of_bounds: int = 0
    examples: list[str] = field(default_factory=list)
    """The commonest of the cells that miss the schema."""

    @property
    def share(self) -> float:
        return (self.unknown + self.out_of_bounds) / max(self.filled, 1)

    def __str__(self) -> str:
        return f"{self.share:.0%} of {self.name}, such as {self.examples[0]!r:.60}"


def check_fit(rows: SharedRows, policy: Policy) -> None:
    """Refuse an exact run if much of one of its columns is outside its schema.

    The error is an `InputError`, which only this site's own log shows.
    """
    if not (rows.schema and rows.columns):
        return
    fits = _fits(rows.exact(), read_schema(rows.schema), rows.columns)[1]
    if misfits := [str(each) for each in fits if each.share > policy.max_outside_schema]:
        raise InputError(
            f"The run's schema does not fit this site's data. Outside its categories or bounds "
            f"are {'; '.join(misfits)}. See 'veilmine site check'. Correct the spelling "
            "(`--recode`) or the unit, or the schema, or raise max_outside_schema in site.toml."
        )


def describe_fit(dataset: Dataset, stated: SchemaSource | None, policy: Policy) -> dict[str, Any]:
    """Return what `veilmine site check` prints of a table or baskets."""
    schema = None if stated is None else replace(read_schema(stated), draft=False)
    rows = SharedRows(dataset, schema=None if schema is None else schema.to_document())
    count, fits = _fits(rows.exact(), schema)
    fits = [
        each for each in fits if not schema or dataset.holds_baskets or dataset.shares(each.name)
    ]
    names = [each.name for each in schema.fields] if schema and count else []
    found = names if dataset.holds_baskets else [each.name for each in fits]
    lacking = [name for name in names if name not in found]
    problems = [f"It has or shares no column {name!r}." for name in lacking]
    if len(lacking) == len(names) == 1:
        problems.append("If it holds baskets, share it with `--baskets`.")
    limit, unit = policy.max_outside_schema, dataset.privacy_unit
    problems += [f"Outside the schema are {each}." for each in fits if each.share > limit]
    if schema and fits:
        problems += _private_losses(replace(rows, columns=found), schema, fits)
        if unit not in policy.privacy_units and not dataset.allow_exact_counts:
            problems.append(f'No run can use it. Add "{unit}" to privacy_units in site.toml.')
    columns = list(map(asdict, fits))
    return {"rows": count, "columns": columns, "missing": lacking, "problems": problems}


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


def _fits(
    source: Source, schema: Schema | None, columns: Sequence[str] = ()
) -> tuple[int, list[ColumnFit]]:
    """Return the number of rows, and the fit of each of a schema's columns that they have."""
    if not source.data:
        return 0, []
    document = None if schema is None else schema.to_document()
    batches = read_batches(source.data, without_selection(replace(source.options, schema=document)))
    tally = tally_all(with_columns(batch, columns) if columns else batch for batch in batches)
    if isinstance(tally, BasketTally):
        return int(tally.rows.weights.sum()), [_item_fit(tally, schema)] if schema else []
    fields = schema.fields if schema else [Field(name, "any") for name in tally.names]
    fits = [_column_fit(tally, each) for each in fields if find_name(each.name, tally.names)]
    return int(tally.weights.sum()), fits


def _column_fit(tally: TableTally, own: Field) -> ColumnFit:
    at = tally.names.index(find_name(own.name, tally.names) or own.name)
    values, totals = tally.values[at], tally.totals(at)
    if (column := declared_column(own, DEFAULT_BINS)) is None:
        return ColumnFit(own.name, int(totals.sum()))
    unknown = codes_of(values, column) == column.codes[OTHER]
    beyond = np.zeros_like(unknown)
    if column.bins and own.minimum is not None and own.maximum is not None:
        numbers = numbers_in(values, column.scale)
        beyond = ~unknown & ((numbers < own.minimum) | (numbers > own.maximum))
    missed = np.flatnonzero(unknown | beyond)
    commonest = missed[np.argsort(-totals[missed], kind="stable")][:_EXAMPLES]
    examples = [texts_of(values[place : place + 1])[0].as_py() for place in commonest]
    filled, strange, far = (int(each.sum()) for each in (totals, totals[unknown], totals[beyond]))
    return ColumnFit(own.name, filled, strange, far, examples)


def _item_fit(tally: BasketTally, schema: Schema) -> ColumnFit:
    totals, listed = tally.totals(), public_items(schema, ReadOptions()).names
    unknown = sorted(totals.keys() - {*listed}, key=lambda name: (-totals[name], name))
    missed = int(sum(totals[name] for name in unknown))
    return ColumnFit("item", int(sum(totals.values())), missed, 0, unknown[:_EXAMPLES])


def _private_losses(rows: SharedRows, schema: Schema, fits: list[ColumnFit]) -> list[str]:
    """Return where a private run would lose cells, even if its votes had no noise."""
    try:
        poll = rows.poll()
        source = poll.settled(poll.tallies.astype(float), 0.0)
        # The last column is that of any persons, and a row that is nobody's is left out.
        owned = (b.filter(b.columns[-1].is_valid()) if source.person else b for b in source.data)
        private = _fits(replace(source, data=owned), schema)[1]
    except InputError as error:
        return [f"A run with `--epsilon` cannot read it. {as_written(error)}"]
    return [
        f"A run with `--epsilon` would lose {lost / fit.filled:.0%} more of {fit.name}. Share it "
        "again if its layout has changed, and name a person in every row."
        for fit, own in zip(fits, private, strict=True)
        if (lost := fit.filled - fit.unknown - own.filled + own.unknown) > 0.01 * fit.filled
    ]

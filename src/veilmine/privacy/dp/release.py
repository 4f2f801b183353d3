"""`learn` with an epsilon: checking the request, and stating the guarantee of the release."""

import os
from dataclasses import replace
from typing import Any

from veilmine._runtime.progress import unobserved
from veilmine.checks import whole_number
from veilmine.data.domain import Domain
from veilmine.data.schema.document import Schema, read_schema
from veilmine.data.schema.domain import (
    cuts_of,
    public_domain,
    public_items,
    stated_cuts,
    with_missing,
)
from veilmine.density.density import Density
from veilmine.density.guarantee import Guarantee
from veilmine.density.settings import Settings
from veilmine.errors import InputError, warn
from veilmine.io.fixed.kind import holds_baskets
from veilmine.io.names import find_name, match_name
from veilmine.io.options import ReadOptions
from veilmine.io.source import TableSource
from veilmine.privacy.dp.baskets import private_baskets
from veilmine.privacy.dp.bounded_rows import basket_rows, table_sums
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.tables.bins import FoundBins, bins_share, find_bins, on_grids, public_grids
from veilmine.privacy.dp.tables.learner import pair_sigma, private_table

DEFAULT_MAX_ITEMS = 20
MAX_COLUMNS = 200

_NOT_FOR_RELEASES = ("split", "weights", "buffer_rows", "half_life", "min_support")


def learn_privately(
    data: Any,
    budget: Budget,
    settings: Settings,
    options: ReadOptions,
    *,
    ledger: str | os.PathLike[str] | None,
    person: str | None,
    max_rows: int | None,
    max_items: int | None,
    target: str | None,
) -> tuple[Density, Guarantee]:
    """A density that depends on the rows through noisy counts alone, and its guarantee."""
    for name in _NOT_FOR_RELEASES:
        if getattr(settings, name) != getattr(Settings, name):
            raise InputError(f"--{name.replace('_', '-')} has no meaning with --epsilon. Drop it.")
    options = with_missing(options)
    schema = public_schema(options)
    listed = [field.name for field in schema.fields if field.enum is not None]
    columns = len(schema.fields) + (person is not None)
    if holds_baskets(TableSource(data, options), listed, columns):
        if person is not None or max_rows is not None:
            raise InputError("--person is for tables. Join each person's items into one basket.")
        most = whole_number("--max-items", _given(max_items, DEFAULT_MAX_ITEMS), 1, 10**6)
        items = public_items(schema, options)
        spending = Spending(budget, unit="basket", purpose="learn", ledger=ledger)
        with unobserved():
            baskets = basket_rows(data, options, items, most)
        density, sigma = private_baskets(baskets, spending, most, items, settings)
        error = min(2 * sigma / density.rows, 1.0)
        guarantee = spending.guarantee()
        guarantee["max_items"], cut = most, f" Baskets were cut to {most} items."
    else:
        if max_items is not None:
            raise InputError("--max-items is for baskets. Add --baskets, or leave it out.")
        if person is None and max_rows is not None:
            raise InputError(
                "--max-rows bounds the rows of a person. Name their column in --person."
            )
        most = whole_number("--max-rows", _given(max_rows, 1), 1, 10**6)
        schema, chosen = _without(person, schema, options)
        domain = public_domain(schema, chosen)
        if len(domain) > MAX_COLUMNS:
            raise InputError(
                f"With --epsilon a table may have {MAX_COLUMNS} columns, not {len(domain):,}. "
                "Choose some with --columns."
            )
        aim = None if target is None else target_column(domain, target)
        unit = "row" if person is None else "person"
        spending = Spending(budget, unit=unit, purpose="learn", ledger=ledger)
        grids = public_grids(domain) if options.bins == "auto" else {}
        sums = table_sums(data, options, on_grids(domain, grids), person, most, spending)
        binned, left = FoundBins(domain, sums, {}), 1 - bins_share(grids)
        if grids:
            cuts = stated_cuts(options)
            fixed = [at for at in grids if cuts_of(domain.names[at], cuts)]
            sigma = pair_sigma(sums, len(domain), aim, left)
            binned = find_bins(sums, domain, grids, fixed=fixed, pair_sigma=sigma)
        density, error = private_table(
            binned.sums,
            binned.domain,
            settings,
            target=aim,
            max_rows=most,
            share=left,
            filled=binned.filled,
        )
        guarantee = spending.guarantee()
        guarantee["max_rows"], cut = most, "" if person is None else shares_of(most)
    guarantee["support_error"] = error
    guarantee["summary"] += (
        f"{cut} A small support may be off by about {error:.2g} and a large one by more; each "
        "figure's interval gives its whole error."
    )
    return density, guarantee


def target_column(domain: Domain, target: str) -> int:
    """The place of the column that `--target` names, alone or in an item."""
    name = target if find_name(target, domain.names) else target.partition("=")[0]
    return domain.names.index(match_name(name, domain.names, option="--target"))


def shares_of(most: int) -> str:
    """What the supports of a release by person are shares of."""
    if most == 1:
        return " Supports are shares of people, each spread evenly over their rows."
    return f" Supports are shares of rows, but all rows of one person count as {most} at most."


def _given(value: int | None, default: int) -> int:
    return default if value is None else value


def public_schema(options: ReadOptions) -> Schema:
    if options.schema is None:
        raise InputError(
            "--epsilon needs --schema: categories, bounds and items that are public, and not read "
            "from the rows. `veilmine schema` drafts one to review."
        )
    schema = read_schema(options.schema)
    if schema.draft:
        warn(
            "The schema is a draft read from rows, and the guarantee does not cover what it "
            'shows. Review it, and then remove its "draft" entry.'
        )
    return schema


def _without(
    person: str | None, schema: Schema, options: ReadOptions
) -> tuple[Schema, ReadOptions]:
    """The person's column is never part of a release, whether or not the schema lists it."""
    if person is None:
        return schema, options

    def others(names: Any) -> list[str]:
        return [name for name in names if not find_name(name, [person])]

    kept = others([field.name for field in schema.fields])
    fields = tuple(field for field in schema.fields if field.name in kept)
    chosen = replace(options, columns=others(options.columns), drop=others(options.drop))
    return replace(schema, fields=fields), chosen

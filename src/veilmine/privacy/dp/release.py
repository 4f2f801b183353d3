"""`learn` with an epsilon: checking the request, and stating the guarantee of the release."""

import os
from dataclasses import replace
from typing import Any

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
from veilmine.density.guarantee import DifferentialPrivacy, Guarantee
from veilmine.density.settings import Settings
from veilmine.errors import InputError, warn
from veilmine.io.fixed.kind import holds_baskets
from veilmine.io.names import find_name, match_name
from veilmine.io.options import ReadOptions, refuse_cuts_of_baskets
from veilmine.io.source import TableSource
from veilmine.privacy.dp.baskets.release import release_baskets
from veilmine.privacy.dp.bounded_rows import table_sums, weight_bound
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.tables.bins import FoundBins, bins_share, find_bins, on_grids, public_grids
from veilmine.privacy.dp.tables.learner import pair_sigma, private_table

MAX_COLUMNS = 200

_NOT_FOR_RELEASES = ("split", "weights", "buffer_rows", "half_life")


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
    if person is None and max_rows is not None:
        raise InputError("--max-rows bounds the rows of a person. Name their column in --person.")
    most = whole_number("--max-rows", 1 if max_rows is None else max_rows, 1, 10**6)
    source = TableSource(data, options)
    unlisted = options.schema is None and holds_baskets(source, [], 0)
    schema = None if unlisted else public_schema(options)
    if schema is None or _lists_items(schema, source, person):
        refuse_for_baskets(options)
        if max_items is not None:
            max_items = whole_number("--max-items", max_items, 1, 10**6)
        items = None if schema is None else public_items(*_without(person, schema, options))
        unit = "basket" if person is None else "person"
        spending = Spending(budget, unit=unit, purpose="learn", ledger=ledger, thresholds=unlisted)
        bounds: Any = {"person": person, "max_rows": most, "max_items": max_items, "target": target}
        density, guarantee, error, cut = release_baskets(
            data, options, items, settings, spending, **bounds
        )
        cut = ("" if person is None else shares_of(most, "baskets")) + cut
    else:
        for name, value in {
            "--max-items": max_items,
            "--min-support": settings.min_support,
        }.items():
            if value is not None:
                raise InputError(f"{name} is for baskets. Add --baskets, or leave it out.")
        weight_bound(options)
        schema, chosen = _without(options.row_weight, *_without(person, schema, options))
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
        density, error, target_error = private_table(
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
        cut += state_weights(guarantee, options)
        if aim is not None:
            guarantee["target"], guarantee["target_error"] = domain.names[aim], target_error
            cut += f" Most of the budget went to what goes with {domain.names[aim]}."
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


def refuse_for_baskets(options: ReadOptions) -> None:
    """Refuse the options that a private run takes for tables alone."""
    refuse_cuts_of_baskets(options)
    if options.row_weight is not None:
        raise InputError("With --epsilon, --row-weight is for tables. Give each item a column.")


def state_weights(guarantee: DifferentialPrivacy, options: ReadOptions) -> str:
    """Enter any row weight in the guarantee, and return what its summary should say of it.

    Noisy totals are then sums of weights over their bound. That is never more than Kish's effective
    number, since no weight's square exceeds the weight times the bound, so intervals can use it.
    """
    if options.row_weight is None or (bound := weight_bound(options)) is None:
        return ""
    guarantee["row_weight"], guarantee["max_weight"] = options.row_weight, bound
    return (
        f" Figures are weighted by {options.row_weight}, capped at {bound:g}; the number of rows "
        f"is their total weight over {bound:g}."
    )


def shares_of(most: int, rows: str = "rows") -> str:
    """What the supports of a release by person are shares of."""
    if most == 1:
        return f" Supports are shares of people, each spread evenly over their {rows}."
    return f" Supports are shares of {rows}, but all {rows} of one person count as {most} at most."


def _lists_items(schema: Schema, source: TableSource, person: str | None) -> bool:
    """Whether the schema describes baskets, and not a table."""
    listed = [field.name for field in schema.fields if field.enum is not None]
    return holds_baskets(source, listed, len(schema.fields) + (person is not None))


def public_schema(options: ReadOptions) -> Schema:
    if options.schema is None:
        raise InputError(
            "--epsilon needs --schema: categories, bounds and items that are public, and not read "
            "from the rows. `veilmine schema` drafts one to review. With --baskets, the items can "
            "be found under noise instead."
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
    """A column of persons or weights is never part of a release, even if the schema has it."""
    if person is None:
        return schema, options

    def others(names: Any) -> list[str]:
        return [name for name in names if not find_name(name, [person])]

    kept = others([field.name for field in schema.fields])
    fields = tuple(field for field in schema.fields if field.name in kept)
    chosen = replace(options, columns=others(options.columns), drop=others(options.drop))
    return replace(schema, fields=fields), chosen

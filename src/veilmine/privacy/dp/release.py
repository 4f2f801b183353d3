"""`learn` with an epsilon: checking the request, and stating the guarantee of the release."""

import os
from dataclasses import replace
from typing import Any

from veilmine.checks import whole_number
from veilmine.data.declared import holds_baskets
from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows
from veilmine.data.schema.document import Schema, read_schema
from veilmine.data.schema.domain import (
    cuts_of,
    public_domain,
    public_items,
    stated_cuts,
    with_missing,
)
from veilmine.density.density import Density
from veilmine.density.settings import Settings
from veilmine.errors import InputError, warn
from veilmine.guarantee.privacy import Privacy
from veilmine.guarantee.provenance import Unit
from veilmine.io.names import find_name, match_name
from veilmine.io.options import ReadOptions, refuse_cuts_of_baskets
from veilmine.io.source import TableSource
from veilmine.privacy.dp.baskets.release import release_baskets
from veilmine.privacy.dp.bounded_rows import table_sums, weight_bound
from veilmine.privacy.dp.budget import Budget
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import NoisySums
from veilmine.privacy.dp.tables.bins import FoundBins, bins_share, find_bins, on_grids, public_grids
from veilmine.privacy.dp.tables.learner import PrivateTable, pair_sigma, private_table
from veilmine.privacy.dp.tables.outcome import Aim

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
) -> tuple[Density, Privacy]:
    """A density that depends on the rows through noisy counts alone, and what protects it."""
    options = with_missing(options)
    if person is None and max_rows is not None:
        raise InputError(
            "`--max-rows` bounds the rows of a person. Name their column in `--person`."
        )
    most = whole_number("`--max-rows`", 1 if max_rows is None else max_rows, 1, 10**6)
    source = TableSource(data, options)
    unlisted = options.schema is None and holds_baskets(source, [], 0)
    schema = None if unlisted else public_schema(options)
    if schema is None or _lists_items(schema, source, person):
        refuse_for_baskets(options)
        check_settings(settings, max_items, baskets=True)
        items = None if schema is None else public_items(*_without(person, schema, options))
        unit = Unit("basket", options.basket_key) if person is None else Unit("person", person)
        spending = Spending(budget, unit=unit, purpose="learn", ledger=ledger)
        bounds: Any = {"person": person, "max_rows": most, "max_items": max_items, "target": target}
        return release_baskets(data, options, items, settings, spending, **bounds)
    check_settings(settings, max_items, baskets=False)
    weight_bound(options)
    schema, chosen = _without(options.row_weight, *_without(person, schema, options))
    domain = check_width(public_domain(schema, chosen))
    aim = None if target is None else target_column(domain, target)
    unit = Unit("row") if person is None else Unit("person", person)
    spending = Spending(budget, unit=unit, purpose="learn", ledger=ledger)
    sums = table_sums(data, options, coded_domain(domain, options), person, most, spending)
    table = binned_table(
        sums,
        domain,
        options,
        settings,
        aim,
        most,
        None if target is None else Aim.named(domain, target),
    )
    return table.density, of_table(with_weights(spending.privacy(), options), table, aim, most)


def coded_domain(declared: Domain, options: ReadOptions) -> Domain:
    """The domain that rows are read in: under `--bins auto` numbers lie on a fine public grid."""
    return on_grids(declared, public_grids(declared) if options.bins == "auto" else {})


def binned_table(
    sums: NoisySums[DenseRows],
    declared: Domain,
    options: ReadOptions,
    settings: Settings,
    target: int | None,
    max_rows: int,
    aim: Aim | None = None,
) -> PrivateTable:
    """Spend the whole budget on rows in their `coded_domain`: on any bins, and then the table."""
    grids = public_grids(declared) if options.bins == "auto" else {}
    binned, left = FoundBins(declared, sums, {}), 1 - bins_share(grids)
    if grids:
        cuts = stated_cuts(options)
        fixed = [at for at in grids if cuts_of(declared.names[at], cuts)]
        sigma = pair_sigma(sums, len(declared), target, left)
        binned = find_bins(sums, declared, grids, fixed=fixed, pair_sigma=sigma)
    return private_table(
        binned.sums,
        binned.domain,
        settings,
        aim=aim or (None if target is None else Aim(target)),
        max_rows=max_rows,
        share=left,
        filled=binned.filled,
    )


def check_settings(settings: Settings, max_items: int | None, *, baskets: bool) -> None:
    """Refuse the options that mean nothing for a private release of baskets, or of a table."""
    for name in _NOT_FOR_RELEASES:
        if getattr(settings, name) != getattr(Settings, name):
            raise InputError(
                f"`--{name.replace('_', '-')}` has no meaning with `--epsilon`. Drop it."
            )
    for name, value in {
        "`--max-items`": max_items,
        "`--min-support`": settings.min_support,
    }.items():
        if value is not None and not baskets:
            raise InputError(f"{name} is for baskets. Add `--baskets`, or leave it out.")
    if max_items is not None:
        whole_number("`--max-items`", max_items, 1, 10**6)


def check_width(domain: Domain) -> Domain:
    """The domain, unless it has too many columns for a private release."""
    if len(domain) > MAX_COLUMNS:
        raise InputError(
            f"With `--epsilon` a table may have {MAX_COLUMNS} columns, not {len(domain):,}. "
            "Choose some with `--columns`."
        )
    return domain


def of_table(privacy: Privacy, table: PrivateTable, target: int | None, max_rows: int) -> Privacy:
    """A run's privacy, with the bound and the errors of the table that it learned."""
    density, error, target_error = table
    if target is not None:
        privacy = replace(privacy, target=density.domain.names[target], target_error=target_error)
    return replace(privacy, max_rows=max_rows, support_error=error)


def target_column(domain: Domain, target: str) -> int:
    """The place of the column that `--target` names, alone or in an item."""
    name = target if find_name(target, domain.names) else target.partition("=")[0]
    return domain.names.index(match_name(name, domain.names, option="`--target`"))


def refuse_for_baskets(options: ReadOptions) -> None:
    """Refuse the options that a private run takes for tables alone."""
    refuse_cuts_of_baskets(options)
    if options.row_weight is not None:
        raise InputError("With `--epsilon`, `--row-weight` is for tables. Give each item a column.")


def with_weights(privacy: Privacy, options: ReadOptions) -> Privacy:
    """A run's privacy, with any row weight and its bound.

    Noisy totals are then sums of weights over their bound. That is never more than Kish's effective
    number, since no weight's square exceeds the weight times the bound, so intervals can use it.
    """
    if options.row_weight is None:
        return privacy
    return replace(privacy, row_weight=options.row_weight, max_weight=weight_bound(options))


def _lists_items(schema: Schema, source: TableSource, person: str | None) -> bool:
    """Whether the schema describes baskets, and not a table."""
    listed = [field.name for field in schema.fields if field.enum is not None]
    return holds_baskets(source, listed, len(schema.fields) + (person is not None))


def public_schema(options: ReadOptions) -> Schema:
    if options.schema is None:
        raise InputError(
            "`--epsilon` needs `--schema`: categories, bounds and items that are public, and not "
            "read from the rows. `veilmine schema` drafts one to review. With `--baskets`, the "
            "items can be found under noise instead."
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

"""A private release of a table or baskets: the look, the measurements, and the guarantee."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from veilmine.data.sums import Source
from veilmine.density.density import Density
from veilmine.density.settings import Settings
from veilmine.errors import InputError, warn
from veilmine.guarantee.options import ReleaseRequest
from veilmine.guarantee.privacy import Privacy
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions, columns_in
from veilmine.privacy.dp.baskets.learner import private_baskets
from veilmine.privacy.dp.bounded_rows import Coded, weight_bound
from veilmine.privacy.dp.composition import composed
from veilmine.privacy.dp.look.allowance import Allowance
from veilmine.privacy.dp.look.named import ADJUST, TARGET, Named, named_in
from veilmine.privacy.dp.look.reading import open_reader, public_schema
from veilmine.privacy.dp.look.run import Asked, look
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.privacy.dp.tables.learner import private_table
from veilmine.privacy.dp.tables.merging import updated_table
from veilmine.privacy.dp.tables.outcome import Aim

_NOT_FOR_RELEASES = ("split", "weights", "buffer_rows", "half_life")


class Release(NamedTuple):
    """A density, what protects it, and the columns that the look left out."""

    density: Density
    privacy: Privacy
    left_out: tuple[str, ...]


def measure_release(
    sums: Sums[Source],
    spec: ReleaseRequest,
    settings: Settings,
    earlier: Release | None = None,
    mined: Sequence[Named] = (),
) -> Release:
    """Spend the whole budget on a density that depends on the rows through noisy sums alone.

    That of a table holds any `earlier` release's rows too. The privacy is this run's alone.
    The look stops if it misses what is to be `mined`.
    """
    options, source, allowance = spec.part(ReadOptions), sums.source, Allowance()
    _check_settings(settings, spec.max_items, baskets=open_reader(source, options).layout.baskets)
    most, bins = spec.max_rows or source.max_rows or 1, spec.keywords().get("bins")
    before = None if earlier is None else earlier.density
    named = [*named_in(TARGET, spec.target), *named_in(ADJUST, spec.adjust), *mined]
    asked = Asked(options=options, bins=bins, named=named, max_rows=most, earlier=before)
    looked = look(sums, asked, allowance)
    domain, share = looked.domain, 1 - allowance.spent
    rows: Sums[Any] = looked.cells.view(Coded(domain))
    by_person = source.person is not None
    if domain.baskets:
        item = find_name(spec.target or "", domain.names)  # A column of order lines names none.
        density, error, max_items, lowest = private_baskets(
            rows,
            domain,
            settings,
            target=None if item is None else domain.names.index(item),
            max_items=spec.max_items,
            max_rows=most,
            by_person=by_person,
            share=share,
        )
        stated: dict[str, Any] = {"baskets": True, "max_items": max_items, "min_support": lowest}
    else:
        if earlier is None:
            aim = (
                Aim.named(domain, spec.target, spec.direction, spec.adjust) if spec.target else None
            )
            target = None if aim is None else domain.names[aim.column]
            density, error, aimed = private_table(
                rows, domain, settings, aim=aim, max_rows=most, share=share, filled=looked.filled
            )
        else:
            target, draws = (
                earlier.privacy.target,
                rows_a_person(earlier.privacy) + most * by_person,
            )
            if spec.target and not find_name(columns_in(spec.target)[0], [target or ""]):
                warn("Not used, as an update measures what the earlier release did: `--target`.")
            density, error, aimed = updated_table(
                rows, earlier.density, domain, settings, max_rows=draws, share=share
            )
        stated = {} if target is None else {"target": target, "target_error": aimed}
    stated["max_rows"] = most if by_person or not domain.baskets else None
    assert sums.spending is not None
    privacy = replace(sums.spending.privacy(), support_error=error, **stated)
    return Release(density, with_options(privacy, options), looked.left_out)


def rows_a_person(privacy: Privacy) -> int:
    """The most rows that one unit of a release counts as. A person can be in each of its parts."""
    parts = sum(run.purpose != "schema" for run in privacy.runs)
    return (privacy.max_rows or 1) * parts if privacy.counted.name == "person" else 1


def with_options(privacy: Privacy, options: ReadOptions) -> Privacy:
    """A run's privacy, with any row weight and its bound, and the cost of a private schema.

    Noisy totals of weighted rows are sums of weights over their bound. That is never more than
    Kish's effective number, since no weight's square exceeds the weight times the bound, so
    intervals can use it.
    """
    if options.row_weight is not None:
        privacy = replace(privacy, row_weight=options.row_weight, max_weight=weight_bound(options))
    schema = public_schema(options)
    return (
        privacy if schema is None or schema.privacy is None else composed(privacy, schema.privacy)
    )


def _check_settings(settings: Settings, max_items: int | None, *, baskets: bool) -> None:
    """Refuse the options that mean nothing for a private release of baskets, or of a table."""
    for name in _NOT_FOR_RELEASES:
        if getattr(settings, name) != getattr(Settings, name):
            raise InputError(
                f"`--{name.replace('_', '-')}` has no meaning with `--epsilon`. Drop it."
            )
    for name, value in {"max-items": max_items, "min-support": settings.min_support}.items():
        if value is not None and not baskets:
            raise InputError(f"`--{name}` is for baskets. Add `--baskets`, or leave it out.")

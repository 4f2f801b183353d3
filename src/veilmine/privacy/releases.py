"""Private releases as models: learning one, going on from one, and merging several."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, TypeVar

import numpy as np

from veilmine.data.binning import Spread
from veilmine.data.domain import OTHER, Column, Domain
from veilmine.data.sums import Source
from veilmine.data.values import numbers_in
from veilmine.density.model import Model, as_model, model_of, settings_for
from veilmine.density.online.stream import configured
from veilmine.density.settings import ModelOptions
from veilmine.errors import InputError, warn
from veilmine.guarantee.options import ReleaseRequest
from veilmine.guarantee.privacy import Privacy
from veilmine.io.cells import text_array
from veilmine.io.labels import one_spelling
from veilmine.io.names import find_name, listing
from veilmine.privacy.dp.baskets.merging import merged_baskets
from veilmine.privacy.dp.composition import pooled
from veilmine.privacy.dp.look.named import Named
from veilmine.privacy.dp.noisy_sums import Sums
from veilmine.privacy.dp.release import Release, measure_release, rows_a_person
from veilmine.privacy.dp.tables.merging import merged_table

S = TypeVar("S", bound=ReleaseRequest)

_ONCE_A_PART = "A person counts once in each of the releases that this one is made of."


def going_on(spec: S) -> S:
    """The spec, with the release of any `--update` opened, and that one's columns and bounds."""
    if (given := getattr(spec, "update", None)) is None:
        return spec
    model = as_model(given)
    privacy, settings = _measured(model, "`--update`"), model._settled().settings
    kept: dict[str, Any] = {"missing": settings.missing, "row_weight": settings.row_weight}
    kept["max_rows"] = privacy.max_rows if privacy.counted.name == "person" else None
    if not model.density.domain.baskets:
        if unused := {"columns", "drop", "cuts", "bins"} & spec.keywords().keys():
            warn(f"Not used, as an update keeps its columns and bins: `--{min(unused)}`.")
        kept |= {"categorical": settings.categorical, "schema": settings.spellings}
        spec = spec.part(type(spec), columns=model.columns, drop=(), cuts=None)
    kept = {name: value for name, value in kept.items() if value and name in spec.options()}
    return type(spec).from_keywords(kept | spec.keywords() | {"update": model})


def learn_release(sums: Sums[Source], spec: ReleaseRequest, mined: Sequence[Named] = ()) -> Model:
    """A private release of the rows, whether they are on this machine, on Dask or at sites.

    The `spec` must have gone through `going_on`.
    """
    given, start = spec.keywords(ModelOptions), getattr(spec, "update", None)
    if start is None:
        settings = settings_for(None, given)[0]
        new = measure_release(sums, spec, settings, mined=mined)
        return model_of(new.density, settings, new.left_out, privacy=new.privacy)
    settings, before = configured(start._settled(), given)[0].settings, _measured(start, "")
    assert sums.spending is not None
    coming = replace(sums.spending.privacy(), row_weight=settings.row_weight)
    _check_alike([before, replace(coming, max_rows=spec.max_rows or sums.source.max_rows)])
    if before.counted.column and coming.column and before.counted.key != coming.protects.key:
        raise InputError(
            f"The release of `--update` hides a {before.counted}, and this run a "
            f"{coming.protects}. Together they would hide neither. Keep to one column."
        )
    earlier = Release(start.density, before, start._settled().left_out)
    new = measure_release(sums, spec, settings, earlier)
    if start.density.domain.baskets:
        return merge_releases([start, model_of(new.density, settings, privacy=new.privacy)])
    return model_of(new.density, settings, earlier.left_out, privacy=_joint([before, new.privacy]))


def merge_releases(models: Sequence[Model]) -> Model:
    """One release of the rows of several, fitted to the sum of their measurements."""
    privacies = [_measured(each, "`merge` of releases") for each in models]
    densities, settings = [each.density for each in models], models[-1]._settled().settings
    if len({each.domain.baskets for each in densities}) > 1:
        raise InputError("A release of a table cannot be merged with one of baskets.")
    _check_alike(privacies)
    privacy = _joint(privacies)
    if len(models) == 1:
        return models[0]
    most = rows_a_person(privacy)
    if densities[0].domain.baskets:
        lowest = [each.min_support or each.support_error or 1.0 for each in privacies]
        density, error = merged_baskets(densities, lowest, settings, most)
        least = float(np.average(lowest, weights=[each.rows for each in densities]))
        sparse = all(each.min_support for each in privacies)
        privacy = replace(privacy, support_error=error, min_support=least if sparse else None)
        return model_of(density, settings, privacy=privacy)
    density, error, aimed = merged_table(densities, _joint_domain(models), settings, most)
    target = privacy.target if len({each.target for each in privacies}) == 1 else None
    privacy = replace(privacy, support_error=error, target=target)
    privacy = replace(privacy, target_error=aimed if target else None)
    return model_of(density, settings, privacy=privacy)


def _measured(model: Model, action: str) -> Privacy:
    """The privacy of a release whose measurements can be pooled. Any other model is refused."""
    privacy, density = model.privacy, model.density
    if privacy is None or not privacy.noisy:
        raise InputError(
            f"Under differential privacy, {action} takes only releases that were learned with "
            f"`--epsilon`, and not a {'working model' if privacy is None else 't-close release'}."
        )
    kept = density.uncertainty if density.domain.baskets else density.measurements
    if privacy.quoted is not None or privacy.derived or kept is None:
        raise InputError(
            "This release does not hold its noisy measurements, as it was made by an earlier "
            "version or from another release. It can be mined, but not merged or updated. Start "
            "anew with the next period, without `--update`."
        )
    return privacy


def _check_alike(privacies: Sequence[Privacy]) -> None:
    """Refuse releases whose counts are of different things, and warn of rows that count twice."""
    counted = [(each.counted.name, each.max_rows or 1, each.row_weight) for each in privacies]
    if len(set(counted)) > 1:
        terms = (
            f"{unit}s" + f" of {most} rows at most" * (most > 1) + f" by {weight}" * bool(weight)
            for unit, most, weight in dict.fromkeys(counted)
        )
        raise InputError(
            f"Counts of {' and of '.join(terms)} do not add up. Use the same `--person`, "
            "`--max-rows` and `--row-weight` for every part."
        )
    runs = (run for each in privacies for run in each.runs if run.purpose != "schema")
    for first, second in combinations({run.id: run.period for run in runs}.values(), 2):
        if first and second and max(first.start, second.start) < min(first.end, second.end):
            warn(f"The periods {first} and {second} overlap: a row in both counts and pays twice.")
            return


def _joint(privacies: Sequence[Privacy]) -> Privacy:
    privacy = pooled(privacies)
    remarks = (*privacy.remarks, *[_ONCE_A_PART] * (privacy.counted.name == "person"))
    return replace(privacy, remarks=tuple(dict.fromkeys(remarks)))


def _joint_domain(models: Sequence[Model]) -> Domain:
    """The columns that all releases have, with every category of each and the latest's bins."""
    listed = dict.fromkeys(name for each in models[::-1] for name in each.columns)
    names = [n for n in models[-1].columns if all(find_name(n, each.columns) for each in models)]
    if not names:
        raise InputError("These releases have no column in common.")
    if lacking := [name for name in listed if not find_name(name, names)]:
        warn(f"Left out, as only some of the releases have them: {listing(lacking)}.")
    domains = [each.density.domain for each in models]
    owns = [[each.columns[each.index(name)] for each in domains] for name in names]
    if recut := [own[-1].name for own in owns if len({e.bins and e.bins.edges for e in own}) > 1]:
        warn(
            f"The releases have different bins for {listing(recut)}, whose figures are therefore "
            "less exact. Learn each period with one `--schema`, or with `--update`."
        )
    return Domain(tuple(_joint_column(own, [each.rows for each in models]) for own in owns))


def _joint_column(columns: Sequence[Column], rows: Sequence[float]) -> Column:
    binned = [(each.bins, size) for each, size in zip(columns, rows, strict=True) if each.bins]
    labels = [label for each in columns for label in each.categories if label != OTHER]
    labels = list(dict.fromkeys(one_spelling(dict.fromkeys(labels, 1)).values()))
    bins = binned[-1][0] if binned else None
    if bins is not None:
        parts = [(own.spread, size / own.spread.below[-1]) for own, size in binned]
        same = len({own.spread.knots[[0, -1]].tobytes() for own, _ in binned}) == 1
        bins = replace(bins, spread=Spread.pooled(parts)) if same or not bins.apart else bins
        texts = np.isnan(numbers_in(text_array(labels), bins.scale))
        labels = [label for label, text in zip(labels, texts, strict=True) if text]
    return replace(columns[-1], categories=(*labels, OTHER), bins=bins)

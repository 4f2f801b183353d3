"""Learning a model on Dask. Workers read, grow and count; the client sees only trees and counts.

The last few samples are never pooled by one worker: the domain follows from their margins, and each
is then coded where it lies.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Floats
from veilmine.checks import as_texts
from veilmine.cluster.client import (
    computed,
    connected,
    constant,
    is_dask_frame,
    partly_reduced,
    reduced,
    spread,
    task,
)
from veilmine.cluster.row_samples import (
    RowSample,
    SamplePlan,
    combine,
    fit_margins,
    has_rows,
    sample_rows,
    summarise,
    thin_tally,
)
from veilmine.data.domain import Domain
from veilmine.data.encoding import encode
from veilmine.data.loading import (
    WEIGHTLESS,
    read_rows,
    stated_columns,
    tally_batch,
)
from veilmine.data.rows import DenseRows, Rows, stacked
from veilmine.data.tally import TableTally, joined, reweighted
from veilmine.data.weights import RowWeights, WeightedRows
from veilmine.density.density import Density, mix_densities
from veilmine.density.learn.subsample import grow_on
from veilmine.density.model import Model, merge, model_of, settings_for
from veilmine.density.online.common_domain import Pool
from veilmine.density.online.replay import PARTICLES_A_ROW
from veilmine.density.query.expansion import apportion
from veilmine.density.query.scoring import leaf_counts, with_counts
from veilmine.errors import InputError, held_warnings, warn
from veilmine.io.layout.exact.reading import read_table
from veilmine.io.locations.paths import shared_paths
from veilmine.io.names import chosen_names, distinct_names, find_name
from veilmine.io.options import ReadOptions
from veilmine.io.readers.files import TableFile
from veilmine.io.source import TableSource


@dataclass(frozen=True, eq=False)
class _Outline:
    """All that the client learns of the samples."""

    domain: Domain
    unmodelled: dict[str, float]
    rows: int
    halvings: int
    """Those of the sample on which trees are grown."""
    left_out: tuple[str, ...]
    warnings: tuple[str, ...]
    weighted: WeightedRows | None


@dataclass(frozen=True, eq=False)
class _Coded:
    """The rows of a sample in the domain, and their weights if a column gives them."""

    rows: Rows
    row_weights: RowWeights | None


def learn_on_cluster(data: Any, scheduler: Any, start: Model | None, **keywords: Any) -> Model:
    """A working model of the rows of `start` and of files or a Dask frame."""
    settings, reading = settings_for(start, keywords)
    if settings.half_life or settings.weights == "learned":
        raise InputError(
            "`--half-life` and `--weights learned` need the rows in order, so they work on one "
            "machine only. Leave out `--scheduler`."
        )
    options = settings.reading(reading)
    options = replace(options, row_weight=settings.row_weight)
    with connected(scheduler) as client, progress.task("Learning on the cluster"):
        parts, names = _split_data(data, options, client)
        names = tuple(n for n in names if not find_name(n, as_texts(options.row_weight)))
        declared, categorical = stated_columns(names, options) if names else ({}, set())
        settings = replace(settings, categorical=sorted(categorical))
        plan = SamplePlan(settings, options, declared)
        samples = [task(sample_rows, part, plan=plan) for part in parts]
        samples = partly_reduced(combine, samples, plan=plan)
        outline = task(_outline, *(task(summarise, each) for each in samples), plan=plan)
        coded = [task(_encode_rows, each, outline, plan=plan) for each in samples]
        chains = spread(
            lambda at: task(_grow_chain, outline, *coded, plan=plan, chain=at),
            settings.chains,
            client,
        )
        outline, grown = computed((outline, chains), client)
        density = replace(
            mix_densities(grown), unmodelled=outline.unmodelled, weighted=outline.weighted
        )
        if outline.halvings:
            trees = constant(density)
            counts = [task(_count_leaves, part, trees, options=options) for part in parts]
            summed, size = computed(reduced(_sum_counts, counts), client), float(outline.rows)
            if own := outline.weighted:
                summed, size = (
                    [each * (own.effective / own.total) for each in summed],
                    own.effective,
                )
            density = with_counts(density, summed, size if own else outline.rows)
    for message in outline.warnings:
        warn(message)
    model = model_of(density, settings, outline.left_out)
    return model if start is None else merge([start, model])


def _split_data(data: Any, options: ReadOptions, client: Any) -> tuple[list[Any], tuple[str, ...]]:
    """Inputs that workers can each read alone, and the names of a table's columns."""
    # The rows of one basket may lie anywhere in a long table, so one worker reads all of it.
    long = options.basket_id is not None
    if is_dask_frame(data):
        frames, empty = data.to_delayed(), data._meta
        if TableSource(empty, options).holds_baskets():
            return [frames] if long else frames, ()
        return frames, tuple(chosen_names(distinct_names(empty.columns), options))
    paths = shared_paths(data)
    if TableSource(paths, options).holds_baskets():
        return [constant(part) for part in ([paths] if long else paths)], ()
    parts = computed(task(_partitions, constant(paths), options=options), client)
    return [constant(part) for part in parts], parts[0].names


def _partitions(paths: list[str], *, options: ReadOptions) -> list[TableFile]:
    """The files' partitions, with the table's columns. Finding those reads rows, on a worker."""
    with held_warnings():  # The sample will give them.
        names = tuple(next(read_table(paths, options)).schema.names)
    return TableSource(paths).partitions(names)


def _outline(*summaries: RowSample, plan: SamplePlan) -> _Outline:
    held = [(each.tally, each.margins) for each in summaries if each.tally is not None]
    if not held:
        raise InputError(WEIGHTLESS if plan.options.row_weight else "The data has no rows.")
    halvings, first = max(each.halvings for each in summaries), held[0][0]
    with held_warnings() as warnings:
        if halvings:
            exact = [tally for tally, margins in held if not margins]
            fitted = [each for _, margins in held for each in margins]
            fitted += [fit_margins(joined(exact), plan)] if exact else []
            pool = Pool([(each, 1.0) for each in fitted])
        else:
            pool = Pool([], joined([tally for tally, _ in held]), declared=plan.declared)
        pool = pool.in_effective_rows()
        domain, unmodelled = pool.domain(plan.settings)
    names = first.names if isinstance(first, TableTally) else ()
    left_out = tuple(name for name in names if name not in domain.names)
    messages = [message for each in summaries for message in each.warnings] + warnings
    rows = sum(each.rows for each in summaries)
    return _Outline(
        domain, unmodelled, rows, halvings, left_out, tuple(dict.fromkeys(messages)), pool.weighted
    )


def _encode_rows(part: RowSample, outline: _Outline, *, plan: SamplePlan) -> _Coded | None:
    tally = thin_tally(part, outline.halvings, plan)
    return None if tally is None else _Coded(encode(tally, outline.domain), tally.row_weights)


def _grow_chain(outline: _Outline, *coded: _Coded | None, plan: SamplePlan, chain: int) -> Density:
    parts = [each for each in coded if each is not None]
    rows = stacked([each.rows for each in parts])
    size = float(rows.weights.sum())
    if weighted := [each.row_weights for each in parts if each.row_weights is not None]:
        own = RowWeights(weighted[0].column, np.hstack([each.sums for each in weighted]))
        size = own.whole.effective
        rows = rows.reweighted(apportion(own.sums[1], round(size * PARTICLES_A_ROW)))
    if len(parts) > 1 and isinstance(rows, DenseRows):
        rows = rows.project(range(len(rows.sizes)))
    return grow_on(rows, outline.domain, plan.settings, size=size, evidence=size, only=chain)


def _count_leaves(part: Any, density: Density, *, options: ReadOptions) -> list[Floats]:
    counts = [np.zeros(len(layout.probabilities)) for layout in density.layouts]
    domain = density.domain
    with held_warnings():  # The sample has given them.
        for batch in read_rows(part, options, domain.baskets) if has_rows(part) else ():
            tally, scale = tally_batch(batch, None if domain.baskets else domain.names), 1.0
            if own := tally.row_weights:
                tally = reweighted(tally, own.fixed_point())
                scale = own.whole.total / int(tally.weights.sum())
            found = leaf_counts(density, encode(tally, domain))
            counts = _sum_counts(counts, [each * scale for each in found])
    return counts


def _sum_counts(*parts: list[Floats]) -> list[Floats]:
    return [np.sum(chain, axis=0) for chain in zip(*parts, strict=True)]

"""Learning a model on Dask. Workers read, grow and count; the client sees only trees and counts.

Workers pass surveys among themselves: bounded summaries of rows that add up. While the distinct
rows fit one buffer, a survey holds them all. Past that it holds a uniform sample to grow trees on,
and the values of every column, so that none is lost.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from veilmine._runtime import progress
from veilmine.cluster.client import (
    computed,
    connected,
    constant,
    is_dask_frame,
    reduced,
    spread,
    task,
)
from veilmine.data.coding import (
    WEIGHTLESS,
    read_rows,
    stated_columns,
    tally_batch,
)
from veilmine.data.domain import Column, Domain
from veilmine.data.encoding import encode
from veilmine.data.rows import Rows
from veilmine.data.tally import TableTally, Tally, joined, reweighted
from veilmine.data.weights import WeightedRows
from veilmine.density.density import Density, mix_densities
from veilmine.density.learn.common_domain import Pool
from veilmine.density.learn.replay import PARTICLES_A_ROW
from veilmine.density.learn.stream import fills_buffer
from veilmine.density.learn.subsample import grow_on
from veilmine.density.model import Model, merge, model_of, settings_for
from veilmine.density.query.expansion import apportion
from veilmine.density.query.scoring import leaf_counts, with_counts
from veilmine.density.settings import LearnKeywords, Settings
from veilmine.density.trees import Tree
from veilmine.errors import InputError, held_warnings, warn
from veilmine.io.arrow import Floats
from veilmine.io.inference.tables import read_table
from veilmine.io.inference.weights import with_weight_column
from veilmine.io.names import chosen_names, distinct_names, find_name
from veilmine.io.options import ReadOptions, as_texts
from veilmine.io.paths import shared_paths
from veilmine.io.readers.files import TableFile
from veilmine.io.source import TableSource


@dataclass(frozen=True, eq=False)
class _Plan:
    """What every worker needs to survey its part."""

    settings: Settings
    options: ReadOptions
    declared: Mapping[str, Column]


@dataclass(frozen=True, eq=False)
class Survey:
    """A bounded summary of some rows: all of them, or a uniform sample and the margins."""

    tally: Tally | None = None
    rows: int = 0
    halvings: int = 0
    """Each row is in the tally with probability 2 ** -halvings."""
    margins: tuple[Density, ...] = ()
    """Once rows are left out: densities of independent columns that together cover all rows."""
    warnings: tuple[str, ...] = ()

    def pool(self, plan: _Plan) -> Pool:
        """The pool of values from which the domain is decided."""
        if self.halvings:
            return Pool([(margins, 1.0) for margins in self.margins]).in_effective_rows()
        return Pool([], self.tally, declared=plan.declared).in_effective_rows()


@dataclass(frozen=True, eq=False)
class _Outline:
    """All that the client learns of a survey."""

    domain: Domain
    unmodelled: dict[str, float]
    rows: int
    sampled: bool
    left_out: tuple[str, ...]
    warnings: tuple[str, ...]
    weighted: WeightedRows | None
    surveyed: float
    """The rows, or the effective rows, on which trees are grown."""


def learn_on_cluster(
    data: Any, scheduler: Any, start: Model | None, **keywords: Unpack[LearnKeywords]
) -> Model:
    """A working model of the rows of `start` and of files or a Dask frame."""
    settings, reading = settings_for(start, keywords)
    if settings.half_life or settings.weights == "learned":
        raise InputError(
            "--half-life and --weights learned need the rows in order, so they work on one machine "
            "only. Leave out --scheduler."
        )
    options = settings.reading(reading)
    options = with_weight_column(replace(options, row_weight=settings.row_weight))
    with connected(scheduler) as client, progress.task("Learning on the cluster"):
        parts, names = _split_data(data, options, client)
        names = tuple(n for n in names if not find_name(n, as_texts(options.row_weight)))
        declared, categorical = stated_columns(names, options) if names else ({}, set())
        settings = replace(settings, categorical=sorted(categorical))
        plan = _Plan(settings, options, declared)
        whole = reduced(combine, [task(survey, part, plan=plan) for part in parts], plan=plan)
        outline = task(_outline, whole, plan=plan)
        rows = task(_encode_rows, whole, outline)
        chains = spread(
            lambda at: task(_grow_chain, rows, outline, plan=plan, chain=at),
            settings.chains,
            client,
        )
        outline, grown = computed((outline, chains), client)
        density = replace(
            mix_densities(grown), unmodelled=outline.unmodelled, weighted=outline.weighted
        )
        if outline.sampled:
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
    with held_warnings():  # The survey will give them.
        names = tuple(next(read_table(paths, options)).schema.names)
    return TableSource(paths).partitions(names)


def _outline(whole: Survey, *, plan: _Plan) -> _Outline:
    if whole.tally is None:
        raise InputError(WEIGHTLESS if plan.options.row_weight else "The data has no rows.")
    with held_warnings() as warnings:
        pool = whole.pool(plan)
        domain, unmodelled = pool.domain(plan.settings)
    names = whole.tally.names if isinstance(whole.tally, TableTally) else ()
    left_out = tuple(name for name in names if name not in domain.names)
    messages = tuple(dict.fromkeys((*whole.warnings, *warnings)))
    own, sampled = whole.tally.row_weights, bool(whole.halvings)
    size = own.whole.effective if own else float(whole.tally.weights.sum())
    return _Outline(
        domain, unmodelled, whole.rows, sampled, left_out, messages, pool.weighted, size
    )


def _encode_rows(whole: Survey, outline: _Outline) -> Rows:
    assert whole.tally is not None
    rows = encode(whole.tally, outline.domain)
    if (own := whole.tally.row_weights) is None:
        return rows
    return rows.reweighted(apportion(own.sums[1], round(outline.surveyed * PARTICLES_A_ROW)))


def _grow_chain(rows: Rows, outline: _Outline, *, plan: _Plan, chain: int) -> Density:
    size = outline.surveyed
    return grow_on(rows, outline.domain, plan.settings, size=size, evidence=size, only=chain)


def _count_leaves(part: Any, density: Density, *, options: ReadOptions) -> list[Floats]:
    counts = [np.zeros(len(layout.probabilities)) for layout in density.layouts]
    domain = density.domain
    with held_warnings():  # The survey has given them.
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


def has_rows(part: Any) -> bool:
    """Whether a part is anything but an empty frame, as a filter may leave one."""
    return not getattr(part, "empty", False)


def survey(part: Any, *, plan: _Plan) -> Survey:
    """Read one part of the data."""
    done, fresh = Survey(), []
    with held_warnings() as warnings:
        for batch in read_rows(part, plan.options) if has_rows(part) else ():
            fresh.append(Survey(tally_batch(batch).collapsed(), len(batch)))
            if _exceeds_buffer([each.tally for each in fresh if each.tally is not None], plan):
                done, fresh = combine(done, *fresh, plan=plan), []
    return combine(done, *fresh, Survey(warnings=tuple(warnings)), plan=plan)


def combine(*surveys: Survey, plan: _Plan) -> Survey:
    with held_warnings() as warnings:
        whole = _join_surveys([each for each in surveys if each.rows], plan)
        while whole.tally is not None and _exceeds_buffer([whole.tally], plan):
            whole = _thin_survey(whole, whole.halvings + 1, plan)
    messages = [message for each in surveys for message in each.warnings] + warnings
    return replace(whole, warnings=tuple(dict.fromkeys(messages)))


def _join_surveys(surveys: list[Survey], plan: _Plan) -> Survey:
    if len(surveys) < 2:
        return surveys[0] if surveys else Survey()
    if exact := [each for each in surveys if not each.halvings]:
        surveys = [each for each in surveys if each.halvings] + [_stack_surveys(exact)]
    halvings = max(each.halvings for each in surveys)
    return _stack_surveys([_thin_survey(each, halvings, plan) for each in surveys])


def _stack_surveys(surveys: list[Survey]) -> Survey:
    if len(surveys) == 1:
        return surveys[0]
    return Survey(
        joined([each.tally for each in surveys if each.tally is not None]).collapsed(),
        sum(each.rows for each in surveys),
        surveys[0].halvings,
        tuple(margins for each in surveys for margins in each.margins),
    )


def _thin_survey(whole: Survey, halvings: int, plan: _Plan) -> Survey:
    if whole.tally is None or halvings == whole.halvings:
        return whole
    weights = whole.tally.weights
    rng = np.random.default_rng([plan.settings.seed, 7, whole.rows, len(weights), halvings])
    kept = rng.binomial(weights, 0.5 ** (halvings - whole.halvings))
    if not kept.any():
        kept[0] = 1
    margins = whole.margins or (_fit_margins(whole.tally, plan),)
    own = whole.tally.row_weights
    thinned = replace(whole.tally, row_weights=own and own.scaled(kept / weights))
    return Survey(reweighted(thinned, kept).pruned(), whole.rows, halvings, margins)


def _fit_margins(tally: Tally, plan: _Plan) -> Density:
    pool = Pool([], tally, declared=plan.declared).in_effective_rows()
    assert pool.tally is not None
    domain, unmodelled = pool.domain(plan.settings)
    totals = np.split(encode(pool.tally, domain).totals() / pool.unit, domain.starts[1:-1])
    chain = tuple(Tree.stump(at, counts) for at, counts in enumerate(totals))
    return Density(
        domain, (chain,), np.ones(1), pool.rows, unmodelled=unmodelled, weighted=pool.weighted
    )


def _exceeds_buffer(tallies: list[Tally], plan: _Plan) -> bool:
    if (most := plan.settings.buffer_rows) is not None:
        return sum(len(tally.weights) for tally in tallies) > most
    return fills_buffer(tallies)

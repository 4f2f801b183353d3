"""`RowSample`: the bounded summaries of rows that Dask workers pass among themselves, and add up.

While the distinct rows fit one buffer, a sample holds them all. Past that it holds a uniform part
to grow trees on, and the values of every column, so that none is lost.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from veilmine.data.domain import Column
from veilmine.data.encoding import encode
from veilmine.data.loading import (
    read_rows,
    tally_batch,
)
from veilmine.data.tally import TableTally, Tally, joined, reweighted
from veilmine.density.density import Density
from veilmine.density.online.common_domain import Pool
from veilmine.density.online.stream import fills_buffer
from veilmine.density.settings import Settings
from veilmine.density.trees import Tree
from veilmine.errors import held_warnings
from veilmine.io.options import ReadOptions


@dataclass(frozen=True, eq=False)
class SamplePlan:
    """What every worker needs to sample its part."""

    settings: Settings
    options: ReadOptions
    declared: Mapping[str, Column]


@dataclass(frozen=True, eq=False)
class RowSample:
    """A bounded summary of some rows: all of them, or a uniform sample and the margins."""

    tally: Tally | None = None
    rows: int = 0
    halvings: int = 0
    """Each row is in the tally with probability 2 ** -halvings."""
    margins: tuple[Density, ...] = ()
    """Once rows are left out: densities of independent columns that together cover all rows."""
    warnings: tuple[str, ...] = ()


def has_rows(part: Any) -> bool:
    """Whether a part is anything but an empty frame, as a filter may leave one."""
    return not getattr(part, "empty", False)


def sample_rows(part: Any, *, plan: SamplePlan) -> RowSample:
    """Read one part of the data."""
    done, fresh = RowSample(), []
    with held_warnings() as warnings:
        for batch in read_rows(part, plan.options) if has_rows(part) else ():
            fresh.append(RowSample(tally_batch(batch).collapsed(), len(batch)))
            if _exceeds_buffer([each.tally for each in fresh if each.tally is not None], plan):
                done, fresh = combine(done, *fresh, plan=plan), []
    return combine(done, *fresh, RowSample(warnings=tuple(warnings)), plan=plan)


def combine(*samples: RowSample, plan: SamplePlan) -> RowSample:
    with held_warnings() as warnings:
        whole = _join_samples([each for each in samples if each.rows], plan)
        while whole.tally is not None and _exceeds_buffer([whole.tally], plan):
            whole = _thin_sample(whole, whole.halvings + 1, plan)
    messages = [message for each in samples for message in each.warnings] + warnings
    return replace(whole, warnings=tuple(dict.fromkeys(messages)))


def _join_samples(samples: list[RowSample], plan: SamplePlan) -> RowSample:
    if len(samples) < 2:
        return samples[0] if samples else RowSample()
    if exact := [each for each in samples if not each.halvings]:
        samples = [each for each in samples if each.halvings] + [_stack_samples(exact)]
    halvings = max(each.halvings for each in samples)
    return _stack_samples([_thin_sample(each, halvings, plan) for each in samples])


def _stack_samples(samples: list[RowSample]) -> RowSample:
    if len(samples) == 1:
        return samples[0]
    return RowSample(
        joined([each.tally for each in samples if each.tally is not None]).collapsed(),
        sum(each.rows for each in samples),
        samples[0].halvings,
        tuple(margins for each in samples for margins in each.margins),
    )


def _thin_sample(whole: RowSample, halvings: int, plan: SamplePlan) -> RowSample:
    if whole.tally is None or halvings == whole.halvings:
        return whole
    margins = whole.margins or (fit_margins(whole.tally, plan),)
    return RowSample(thin_tally(whole, halvings, plan), whole.rows, halvings, margins)


def thin_tally(whole: RowSample, halvings: int, plan: SamplePlan) -> Tally | None:
    if whole.tally is None or halvings == whole.halvings:
        return whole.tally
    weights = whole.tally.weights
    rng = np.random.default_rng([plan.settings.seed, 7, whole.rows, len(weights), halvings])
    kept = rng.binomial(weights, 0.5 ** (halvings - whole.halvings))
    if not kept.any():
        kept[0] = 1
    own = whole.tally.row_weights
    thinned = replace(whole.tally, row_weights=own and own.scaled(kept / weights))
    return reweighted(thinned, kept).pruned()


def fit_margins(tally: Tally, plan: SamplePlan) -> Density:
    pool = Pool([], _with_same_totals(tally), declared=plan.declared).in_effective_rows()
    assert pool.tally is not None
    domain, unmodelled = pool.domain(plan.settings)
    totals = np.split(encode(pool.tally, domain).totals() / pool.unit, domain.starts[1:-1])
    chain = tuple(Tree.stump(at, counts) for at, counts in enumerate(totals))
    return Density(
        domain, (chain,), np.ones(1), pool.rows, unmodelled=unmodelled, weighted=pool.weighted
    )


def _exceeds_buffer(tallies: list[Tally], plan: SamplePlan) -> bool:
    if (most := plan.settings.buffer_rows) is not None:
        return sum(len(tally.weights) for tally in tallies) > most
    return fills_buffer(tallies)


def summarise(whole: RowSample) -> RowSample:
    """The sample with only as many rows as it takes to keep the totals of every value."""
    return replace(whole, tally=whole.tally and _with_same_totals(whole.tally))


def _with_same_totals(tally: Tally) -> Tally:
    """Few rows in place of many: each column is sorted by itself, and equal rows are collapsed."""
    if not isinstance(tally, TableTally) or tally.row_weights is not None:
        return tally
    if sum(map(len, tally.values)) > len(tally.weights):
        return tally
    # Where the run of each value ends, after that of the empty cells.
    runs = [np.bincount(own + 1, tally.weights).astype(np.int64).cumsum() for own in tally.places]
    ends = np.unique(np.concatenate(runs))
    ends = ends[ends > 0]
    places = tuple((np.searchsorted(own, ends) - 1).astype(np.int32) for own in runs)
    return replace(tally, places=places, weights=np.diff(ends, prepend=0))

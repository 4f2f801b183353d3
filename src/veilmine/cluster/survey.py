"""What workers pass among themselves while reading: a bounded summary that adds up.

While the distinct rows fit one buffer, a survey holds them all. Past that it holds a uniform sample
to grow trees on, and the values of every column, so that none is lost.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from veilmine.data.coding import encode, read_batches
from veilmine.data.domain import Column
from veilmine.data.tally import Tally, joined, reweighted, tally_of
from veilmine.density.density import Density
from veilmine.density.learn.common_domain import Pool
from veilmine.density.learn.stream import fills_buffer
from veilmine.density.settings import Settings
from veilmine.density.trees import Tree
from veilmine.errors import held_warnings
from veilmine.io.options import ReadOptions


@dataclass(frozen=True, eq=False)
class Job:
    settings: Settings
    options: ReadOptions
    declared: Mapping[str, Column]


@dataclass(frozen=True, eq=False)
class Survey:
    tally: Tally | None = None
    rows: int = 0
    halvings: int = 0
    """Each row is in the tally with probability 2 ** -halvings."""
    margins: tuple[Density, ...] = ()
    """Once rows are left out: densities of independent columns that together cover all rows."""
    warnings: tuple[str, ...] = ()

    def pool(self, job: Job) -> Pool:
        """What decides the domain."""
        if self.halvings:
            return Pool([(margins, 1.0) for margins in self.margins])
        return Pool([], self.tally, declared=job.declared)


def has_rows(part: Any) -> bool:
    """A filter may leave a partition of a frame empty, which is no fault."""
    return not getattr(part, "empty", False)


def survey(part: Any, *, job: Job) -> Survey:
    """Read one part of the data."""
    done, fresh = Survey(), []
    with held_warnings() as warnings:
        for batch in read_batches(part, job.options) if has_rows(part) else ():
            fresh.append(Survey(tally_of(batch).collapsed(), len(batch)))
            if _full([each.tally for each in fresh if each.tally is not None], job):
                done, fresh = combine(done, *fresh, job=job), []
    return combine(done, *fresh, Survey(warnings=tuple(warnings)), job=job)


def combine(*surveys: Survey, job: Job) -> Survey:
    with held_warnings() as warnings:
        whole = _joined([each for each in surveys if each.rows], job)
        while whole.tally is not None and _full([whole.tally], job):
            whole = _thinned(whole, whole.halvings + 1, job)
    messages = [message for each in surveys for message in each.warnings] + warnings
    return replace(whole, warnings=tuple(dict.fromkeys(messages)))


def _joined(surveys: list[Survey], job: Job) -> Survey:
    if len(surveys) < 2:
        return surveys[0] if surveys else Survey()
    if exact := [each for each in surveys if not each.halvings]:
        surveys = [each for each in surveys if each.halvings] + [_stacked(exact)]
    halvings = max(each.halvings for each in surveys)
    return _stacked([_thinned(each, halvings, job) for each in surveys])


def _stacked(surveys: list[Survey]) -> Survey:
    if len(surveys) == 1:
        return surveys[0]
    return Survey(
        joined([each.tally for each in surveys if each.tally is not None]).collapsed(),
        sum(each.rows for each in surveys),
        surveys[0].halvings,
        tuple(margins for each in surveys for margins in each.margins),
    )


def _thinned(whole: Survey, halvings: int, job: Job) -> Survey:
    if whole.tally is None or halvings == whole.halvings:
        return whole
    weights = whole.tally.weights
    rng = np.random.default_rng([job.settings.seed, 7, whole.rows, len(weights), halvings])
    kept = rng.binomial(weights, 0.5 ** (halvings - whole.halvings))
    if not kept.any():
        kept[0] = 1
    margins = whole.margins or (_margins(whole.tally, job),)
    return Survey(reweighted(whole.tally, kept).pruned(), whole.rows, halvings, margins)


def _margins(tally: Tally, job: Job) -> Density:
    pool = Pool([], tally, declared=job.declared)
    domain, unmodelled = pool.domain(job.settings)
    totals = np.split(encode(tally, domain).totals().astype(np.float64), domain.starts[1:-1])
    chain = tuple(Tree.stump(at, counts) for at, counts in enumerate(totals))
    return Density(domain, (chain,), np.ones(1), pool.rows, unmodelled=unmodelled)


def _full(tallies: list[Tally], job: Job) -> bool:
    if (most := job.settings.buffer_rows) is not None:
        return sum(len(tally.weights) for tally in tallies) > most
    return fills_buffer(tallies)

"""Surveys: bounded, mergeable summaries of rows, which workers pass among themselves.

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
class SurveyPlan:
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

    def pool(self, plan: SurveyPlan) -> Pool:
        """The pool of values from which the domain is decided."""
        if self.halvings:
            return Pool([(margins, 1.0) for margins in self.margins])
        return Pool([], self.tally, declared=plan.declared)


def has_rows(part: Any) -> bool:
    """Whether a part is anything but an empty frame, as a filter may leave one."""
    return not getattr(part, "empty", False)


def survey(part: Any, *, plan: SurveyPlan) -> Survey:
    """Read one part of the data."""
    done, fresh = Survey(), []
    with held_warnings() as warnings:
        for batch in read_batches(part, plan.options) if has_rows(part) else ():
            fresh.append(Survey(tally_of(batch).collapsed(), len(batch)))
            if _exceeds_buffer([each.tally for each in fresh if each.tally is not None], plan):
                done, fresh = combine(done, *fresh, plan=plan), []
    return combine(done, *fresh, Survey(warnings=tuple(warnings)), plan=plan)


def combine(*surveys: Survey, plan: SurveyPlan) -> Survey:
    with held_warnings() as warnings:
        whole = _join_surveys([each for each in surveys if each.rows], plan)
        while whole.tally is not None and _exceeds_buffer([whole.tally], plan):
            whole = _thin_survey(whole, whole.halvings + 1, plan)
    messages = [message for each in surveys for message in each.warnings] + warnings
    return replace(whole, warnings=tuple(dict.fromkeys(messages)))


def _join_surveys(surveys: list[Survey], plan: SurveyPlan) -> Survey:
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


def _thin_survey(whole: Survey, halvings: int, plan: SurveyPlan) -> Survey:
    if whole.tally is None or halvings == whole.halvings:
        return whole
    weights = whole.tally.weights
    rng = np.random.default_rng([plan.settings.seed, 7, whole.rows, len(weights), halvings])
    kept = rng.binomial(weights, 0.5 ** (halvings - whole.halvings))
    if not kept.any():
        kept[0] = 1
    margins = whole.margins or (_fit_margins(whole.tally, plan),)
    return Survey(reweighted(whole.tally, kept).pruned(), whole.rows, halvings, margins)


def _fit_margins(tally: Tally, plan: SurveyPlan) -> Density:
    pool = Pool([], tally, declared=plan.declared)
    domain, unmodelled = pool.domain(plan.settings)
    totals = np.split(encode(tally, domain).totals().astype(np.float64), domain.starts[1:-1])
    chain = tuple(Tree.stump(at, counts) for at, counts in enumerate(totals))
    return Density(domain, (chain,), np.ones(1), pool.rows, unmodelled=unmodelled)


def _exceeds_buffer(tallies: list[Tally], plan: SurveyPlan) -> bool:
    if (most := plan.settings.buffer_rows) is not None:
        return sum(len(tally.weights) for tally in tallies) > most
    return fills_buffer(tallies)

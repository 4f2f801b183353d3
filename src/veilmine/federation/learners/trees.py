"""`federate learn` without noise: ordinary tree growth, on counts that all sites add up.

Kernels check no bounds, so every number that a query holds is checked.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints
from veilmine._runtime.documents import Record
from veilmine._runtime.threads import parallel_map
from veilmine.data.domain import Domain
from veilmine.data.encoding import encode
from veilmine.data.loading import read_batches, tally_all, with_columns
from veilmine.data.rows import DenseRows, Rows
from veilmine.data.schema.cells import spellings_of
from veilmine.data.schema.document import read_schema
from veilmine.data.schema.domain import public_domain, with_cuts
from veilmine.data.sums import ExactQuery, Source, View
from veilmine.density.learn.grow import grow
from veilmine.density.learn.grower import Grower
from veilmine.density.learn.local_counts import TreeCounter
from veilmine.density.learn.pairs import pair_counts
from veilmine.density.learn.plan import MAX_FEATURES, Index, TreePlan
from veilmine.density.model import Model, model_of
from veilmine.density.settings import Settings
from veilmine.errors import InputError
from veilmine.federation.options import LearnRun
from veilmine.federation.protocol.messages import ProtocolError
from veilmine.federation.store.policy import MAX_WORDS
from veilmine.io.options import ReadOptions
from veilmine.privacy.dp.noisy_sums import Sums

MAX_TREES = 36
"""The most trees that grow at once. Each holds a copy of some columns."""


@dataclass(frozen=True, eq=False)
class SiteTrees:
    """A site's coded rows, and by number the trees that are growing on them."""

    rows: Rows
    counters: dict[int, TreeCounter] = field(default_factory=dict)


@dataclass(frozen=True)
class TreeRows(View[Source, SiteTrees]):
    """A table, coded by a schema alone."""

    schema: dict[str, Any]
    bins: int

    @cached_property
    def domain(self) -> Domain:
        return public_domain(read_schema(self.schema), ReadOptions(bins=self.bins))

    def needs(self) -> Sequence[str]:
        return self.domain.names

    def apply(self, units: Source) -> SiteTrees:
        if not units.data:  # One row of weight zero stands for none.
            codes = np.zeros((len(self.domain), 1), np.uint16)
            return SiteTrees(DenseRows(codes, self.domain.sizes, np.zeros(1, np.int64)))
        batches = read_batches(units.data, replace(units.options, schema=self.schema))
        tally = tally_all(with_columns(batch, self.domain.names) for batch in batches)
        return SiteTrees(encode(tally, self.domain))


@dataclass(frozen=True)
class CodeTotals(ExactQuery[SiteTrees]):
    """The count of every code of every column."""

    def total(self, rows: SiteTrees) -> Ints:
        return rows.rows.totals()


@dataclass(frozen=True)
class PairCounts(ExactQuery[SiteTrees]):
    """The rows that hold both of two `features`, for every pair."""

    features: Annotated[tuple[Index, ...], Meta(min_length=1, max_length=MAX_FEATURES)]

    def fits(self, rows: SiteTrees) -> bool:
        return max(self.features) < sum(rows.rows.sizes) and all(np.diff(self.features) > 0)

    def total(self, rows: SiteTrees) -> Ints:
        return pair_counts(rows.rows, np.array(self.features, np.int64))


class TreeStep(Record, frozen=True):
    """The latest `Grower.splits` of one tree. Its first step has its `plan` instead."""

    tree: Index
    plan: TreePlan | None
    splits: list[tuple[Index, Index, Index, Index]]


@dataclass(frozen=True)
class TreeCounts(ExactQuery[SiteTrees]):
    """The next counts of several trees, end to end. Each step is checked before it is taken."""

    steps: tuple[TreeStep, ...]

    def total(self, rows: SiteTrees) -> Ints:
        _require(0 < len({step.tree for step in self.steps}) == len(self.steps))
        asked, counters, cells = [], rows.counters, 0
        for step in self.steps:
            _require((step.plan is None) == (step.tree in counters))
            if step.plan is not None:
                _require(len(counters) < MAX_TREES and step.plan.fits(rows.rows.sizes))
                counters[step.tree] = TreeCounter(rows.rows, step.plan)
            counter, splits = counters[step.tree], np.array(step.splits, np.int32).reshape(-1, 4)
            cells += math.prod(shape := counter.shape(splits))
            _require(counter.fits(splits) and cells <= MAX_WORDS)
            asked.append((counter, splits))
            if len(shape) == 2:  # Its leaves are the last that a tree counts.
                del counters[step.tree]
        return np.concatenate([*parallel_map(lambda own: own[0].count(own[1]).ravel(), asked)])


def _require(holds: bool) -> None:
    if not holds:
        raise ProtocolError("a question that no growing tree would ask")


@dataclass(frozen=True)
class PooledCounts:
    """The `CountSource` of all the sites of a run. A round carries a level of many trees."""

    sums: Sums[SiteTrees]

    def totals(self) -> Ints:
        return self.sums.total(CodeTotals())

    def pairs(self, features: Ints) -> Ints:
        return self.sums.total(PairCounts(tuple(features.tolist())))

    def complete(self, growers: Sequence[Grower]) -> None:
        unsent = {number: each.plan for number, each in enumerate(growers)}
        with progress.task("Growing trees", len(growers)) as advance:
            while growing := [n for n, each in enumerate(growers) if each.counts is None]:
                ends = np.cumsum([math.prod(growers[n].shape) for n in growing[:MAX_TREES]])
                asked = growing[: np.searchsorted(ends, MAX_WORDS, "right")]
                steps = (
                    TreeStep(n, unsent.pop(n, None), growers[n].splits.tolist()) for n in asked
                )
                answers = np.split(self.sums.total(TreeCounts(tuple(steps))), ends)
                for number, counts in zip(asked, answers, strict=False):
                    growers[number].receive(counts.reshape(growers[number].shape).copy())
                advance(sum(growers[number].counts is not None for number in asked))


def learn_model(sums: Sums[Source], spec: LearnRun) -> Model:
    """Return one working model of all sites' rows."""
    settings = spec.part(Settings, cuts=None)
    if sums.source.options.baskets:
        raise InputError("Sites learn baskets only with `--epsilon`.")
    if spec.schema is None:
        raise InputError(
            "Sites find categories and bounds together only with `--epsilon`. Give that, or "
            "`--schema`."
        )
    if settings.bins == "auto":
        raise InputError("Sites find bins together only with `--epsilon`. Give that, or `--cuts`.")
    schema = with_cuts(read_schema(spec.schema), spec.cuts)
    names = public_domain(schema, spec.part(ReadOptions, schema=None)).names
    agreed = replace(schema, fields=tuple(filter(None, map(schema.field, names))))
    view = TreeRows(agreed.to_document(), settings.bins)
    missing = [each for each in agreed.shared_missing if each]
    settings = replace(settings, missing=missing, spellings=spellings_of(agreed))
    return model_of(grow(view.domain, PooledCounts(sums.view(view)), settings), settings)

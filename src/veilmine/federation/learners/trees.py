"""`federate learn` without noise: ordinary tree growth, on counts that all sites add up.

Kernels check no bounds, so every number that a query holds is checked.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from veilmine.density.learn import count_source
from veilmine.density.learn.count_source import GrowingTree, Slots, TreePlan
from veilmine.density.learn.grow import MAX_LEAF_CELLS, grow
from veilmine.density.learn.local_counts import LocalCounts, TreeCounter
from veilmine.density.learn.plan import MAX_FEATURES
from veilmine.density.learn.split import MAX_PREDICTORS, MAX_SLOTS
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


Index = Annotated[int, Meta(ge=0, le=2**31 - 1)]


class Slotting(Record, frozen=True, array_like=True):
    column: Index
    codes: Annotated[tuple[Index, ...], Meta(min_length=1, max_length=MAX_SLOTS)]
    rest: bool


class TreeStep(Record, frozen=True):
    """One tree's question. The first has its `plan`: the predictors, and last the target."""

    tree: Index
    plan: Annotated[tuple[Slotting, ...], Meta(max_length=MAX_PREDICTORS + 1)]
    leaves: bool
    splits: tuple[tuple[Index, Index, Index, Index], ...]


class SiteTrees:
    """A site's coded rows, and where they lie in the trees that are growing."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._trees: dict[int, _Tree] = {}

    def count(self, steps: Sequence[TreeStep]) -> Ints:
        _require(0 < len({step.tree for step in steps}) == len(steps))
        asked = [self._apply_step(step) for step in steps]
        _require(sum(math.prod(each.shape) for _, each in asked) <= MAX_WORDS)
        answers = parallel_map(lambda pair: pair[0].count(pair[1]).ravel(), asked)
        return np.concatenate(list(answers))

    def _apply_step(self, step: TreeStep) -> tuple[TreeCounter, count_source.Question]:
        _require(bool(step.plan) != (step.tree in self._trees))
        if step.plan:
            _require(len(self._trees) < MAX_TREES and not step.splits)
            plan = self._check_plan(step)
            self._trees[step.tree] = _Tree(plan, TreeCounter(self.rows, plan))
        tree = self._trees.pop(step.tree) if step.leaves else self._trees[step.tree]
        return tree.counter, tree.question(step)

    def _check_plan(self, step: TreeStep) -> TreePlan:
        sizes = self.rows.sizes
        _require(len({each.column for each in step.plan}) == len(step.plan))
        for each in step.plan:
            _require(each.column < len(sizes) and max(each.codes) < sizes[each.column])
        *predictors, target = (Slots(each.column, each.codes, each.rest) for each in step.plan)
        return TreePlan(target, sizes[target.column], tuple(predictors))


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
        if not units.data:
            return SiteTrees(_no_rows(self.domain))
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
        return LocalCounts(rows.rows).pairs(np.array(self.features, np.int64))


@dataclass(frozen=True)
class TreeCounts(ExactQuery[SiteTrees]):
    """The next histograms of several trees, end to end. Each step is checked as it is taken."""

    steps: tuple[TreeStep, ...]

    def total(self, rows: SiteTrees) -> Ints:
        return rows.count(self.steps)


class _Tree:
    def __init__(self, plan: TreePlan, counter: TreeCounter) -> None:
        self.counter, self._plan, self._leaves = counter, plan, {0}

    def question(self, step: TreeStep) -> count_source.Question:
        plan, leaves = self._plan, self._leaves
        if step.leaves:
            _require(not step.splits)
            return count_source.Question("leaves", (len(leaves), plan.target_size))
        if not step.splits:
            _require(bool(step.plan and plan.predictors))
            return count_source.Question("root", (1, *plan.histogram_shape))
        nodes = 2 * len(leaves) - 1
        for node, predictor, slot, side in step.splits:
            _require(node in leaves and predictor < len(plan.predictors) and side < 2)
            _require(slot < len(plan.predictors[predictor]))
            leaves.remove(node)
        leaves.update(range(nodes, nodes + 2 * len(step.splits)))
        _require(len(leaves) * plan.target_size <= MAX_LEAF_CELLS)
        splits = np.array(step.splits, np.int32)
        return count_source.Question("splits", (len(splits), *plan.histogram_shape), splits)


def _no_rows(domain: Domain) -> Rows:
    """Return an empty table, as one row of weight zero."""
    return DenseRows(np.zeros((len(domain), 1), np.uint16), domain.sizes, np.zeros(1, np.int64))


def _require(holds: object) -> None:
    if not holds:
        raise ProtocolError("a question that no growing tree would ask")


class PooledCounts:
    """A `CountSource` of all the sites of a run. A round carries a level of many trees."""

    def __init__(self, sums: Sums[SiteTrees]) -> None:
        self._sums = sums

    def totals(self) -> Ints:
        return self._sums.total(CodeTotals())

    def pairs(self, features: Ints) -> Ints:
        return self._sums.total(PairCounts(tuple(features.tolist())))

    def answer(self, growers: Sequence[GrowingTree]) -> None:
        waiting, growing = deque(enumerate(growers)), dict[int, GrowingTree]()
        planned: set[int] = set()
        with progress.task("Growing trees", len(growers)) as advance:
            while waiting or growing:
                while waiting and len(growing) < MAX_TREES:
                    growing.update([waiting.popleft()])
                shapes = _shapes_that_fit(growing)
                steps = tuple(_tree_step(n, growing[n], first=n not in planned) for n in shapes)
                planned.update(shapes)
                total, start = self._sums.total(TreeCounts(steps)), 0
                for number, shape in shapes.items():
                    stop = start + math.prod(shape)
                    growing[number].receive(total[start:stop].reshape(shape).copy())
                    start = stop
                    if growing[number].question is None:
                        del growing[number]
                        advance(1)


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


def _shapes_that_fit(growing: dict[int, GrowingTree]) -> dict[int, tuple[int, ...]]:
    """The shapes of as many answers as fit in one vector."""
    shapes, room = {}, MAX_WORDS
    for number, grower in growing.items():
        assert grower.question is not None
        if (cells := math.prod(grower.question.shape)) <= room:
            shapes[number], room = grower.question.shape, room - cells
    return shapes


def _tree_step(number: int, grower: GrowingTree, *, first: bool) -> TreeStep:
    assert grower.question is not None
    every = (*grower.plan.predictors, grower.plan.target) if first else ()
    plan = tuple(Slotting(slots.column, slots.codes, slots.rest) for slots in every)
    splits = grower.question.splits
    rows = () if splits is None else tuple(map(tuple, splits.tolist()))
    return TreeStep(number, plan, grower.question.kind == "leaves", rows)

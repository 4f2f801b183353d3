"""A site's part in learning a model: the counts that the growing trees ask for.

The counting kernels check no bounds, so every number in a question is checked here.
"""

import math

import numpy as np

from veilmine._runtime.threads import parallel_map
from veilmine.data.coding import encode_all
from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows, Rows
from veilmine.data.schema import read_schema
from veilmine.data.schema_domain import public_domain
from veilmine.density.learn import count_source
from veilmine.density.learn.count_source import Slots, TreePlan
from veilmine.density.learn.grow import MAX_LEAF_CELLS
from veilmine.density.learn.local_counts import LocalCounts, TreeCounter
from veilmine.errors import InputError
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import (
    Join,
    PairsQuestion,
    ProtocolError,
    Scale,
    SumQuestion,
    TableJob,
    TotalsQuestion,
    TreesQuestion,
    TreeStep,
    kind_of,
)
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.policy import MAX_WORDS, PolicyError
from veilmine.io.options import ReadOptions

MAX_TREES = 36
"""That grow at once. Each holds a copy of some columns."""


def domain_of(job: TableJob) -> Domain:
    return public_domain(read_schema(job.schema), ReadOptions(bins=job.bins))


class TableCells:
    def __init__(self, job: TableJob, dataset: Dataset) -> None:
        if not dataset.allow_exact_counts:
            raise PolicyError(
                "Learning shows the initiator exact pooled counts, small ones included, and its "
                "owner has not agreed to that: see 'veilmine site share --allow-exact-counts'."
            )
        try:
            self._domain = domain_of(job)
        except InputError as error:
            raise ProtocolError(f"a schema that cannot be used: {str(error)[:300]}") from None
        options = ReadOptions(**dataset.table_keywords(), schema=job.schema)
        files = dataset.files_with_rows(options)
        self._rows = (
            encode_all(files, options, self._domain)[1] if files else _no_rows(self._domain)
        )
        self._trees: dict[int, _Tree] = {}
        self.join = Join(holds_data=bool(files), interval=None)

    def check_scale(self, scale: Scale) -> None:
        raise ProtocolError("a pooled deviation for a table")

    def count(self, question: SumQuestion) -> Words:
        match question:
            case TotalsQuestion():
                return self._rows.totals()
            case PairsQuestion(features):
                _require(max(features) < self._domain.starts[-1] and (np.diff(features) > 0).all())
                return LocalCounts(self._rows).pairs(np.array(features, np.int64))
            case TreesQuestion(steps):
                _require(len({step.tree for step in steps}) == len(steps))
                asked = [self._follow(step) for step in steps]
                _require(sum(math.prod(each.shape) for _, each in asked) <= MAX_WORDS)
                answers = parallel_map(lambda pair: pair[0].count(pair[1]).ravel(), asked)
                return np.concatenate(list(answers))
        raise ProtocolError(f"a message out of turn ({kind_of(question)})")

    def _follow(self, step: TreeStep) -> tuple[TreeCounter, count_source.Question]:
        _require(bool(step.plan) != (step.tree in self._trees))
        if step.plan:
            _require(len(self._trees) < MAX_TREES and not step.splits)
            plan = self._plan(step)
            self._trees[step.tree] = _Tree(plan, TreeCounter(self._rows, plan))
        tree = self._trees.pop(step.tree) if step.leaves else self._trees[step.tree]
        return tree.counter, tree.question(step)

    def _plan(self, step: TreeStep) -> TreePlan:
        sizes = self._domain.sizes
        _require(len({each.column for each in step.plan}) == len(step.plan))
        for each in step.plan:
            _require(each.column < len(sizes) and max(each.codes) < sizes[each.column])
        *predictors, target = (Slots(each.column, each.codes, each.rest) for each in step.plan)
        return TreePlan(target, sizes[target.column], tuple(predictors))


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
    """One row that weighs nothing."""
    return DenseRows(np.zeros((len(domain), 1), np.uint16), domain.sizes, np.zeros(1, np.int64))


def _require(holds: object) -> None:
    if not holds:
        raise ProtocolError("a question that no growing tree would ask")

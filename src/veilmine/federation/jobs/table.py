"""The table job: ordinary tree growth, on counts that are securely summed.

`learn` asks and `TableJob` answers. Kernels check no bounds, so every number asked is checked here.
"""

import math
import tempfile
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints
from veilmine._runtime.threads import parallel_map
from veilmine.data.domain import Domain
from veilmine.data.rows import DenseRows, Rows
from veilmine.data.schema.cells import spellings_of
from veilmine.data.schema.document import Schema, read_schema
from veilmine.data.schema.domain import public_domain, with_cuts
from veilmine.density.learn import count_source
from veilmine.density.learn.count_source import GrowingTree, Slots, TreePlan
from veilmine.density.learn.grow import MAX_LEAF_CELLS, grow
from veilmine.density.learn.local_counts import LocalCounts, TreeCounter
from veilmine.density.model import Model, model_of
from veilmine.density.settings import Settings
from veilmine.errors import InputError, as_written
from veilmine.federation.jobs.rows.private import check_shared
from veilmine.federation.jobs.rows.schema_fit import read_fitting
from veilmine.federation.protocol import messages
from veilmine.federation.protocol.channel import MAX_PAYLOAD
from veilmine.federation.protocol.masking import Words
from veilmine.federation.protocol.messages import ProtocolError, out_of_turn
from veilmine.federation.runs.job import Job, Pool
from veilmine.federation.runs.session import Session, session
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import MAX_WORDS, Policy, PolicyError
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions, SchemaSource

MAX_TREES = 36
"""The most trees that grow at once. Each holds a copy of some columns."""


def domain_of(request: messages.TableRequest) -> Domain:
    return public_domain(read_schema(request.schema), ReadOptions(bins=request.bins))


class TableJob(Job[messages.TableRequest]):
    """A site's exact counts of its rows, for the trees that the initiator grows."""

    result_suffix = "vmine"

    def describe(self) -> str:
        return f"learn {field_names(self.request.schema)}"

    def check_request(self, dataset: Dataset, policy: Policy) -> None:
        if not dataset.allow_exact_counts:
            raise PolicyError(
                "Learning shows the initiator exact pooled counts, small ones included, and its "
                "owner has not agreed to that: see 'veilmine site share --allow-exact-counts', "
                "or add `--epsilon`."
            )
        if dataset.holds_baskets:
            raise PolicyError("It shares baskets, which sites learn only with `--epsilon`.")

    def prepare(self, dataset: Dataset, policy: Policy, folder: Folder, run: str) -> messages.Join:
        try:
            self._domain = domain_of(self.request)
        except InputError as error:
            raise ProtocolError(
                f"a schema that cannot be used: {as_written(error)[:300]}"
            ) from None
        for name in self._domain.names:
            check_shared(name, dataset)
        options = ReadOptions(**dataset.table_keywords(), schema=self.request.schema)
        files = dataset.files_with_rows(options)
        domain = self._domain
        self._rows = (
            read_fitting(dataset, files, options, domain, policy) if files else _no_rows(domain)
        )
        self._trees: dict[int, _Tree] = {}
        return messages.Join(holds_data=bool(files), interval=None)

    def count(self, question: messages.SumQuestion) -> Words:
        match question:
            case messages.TotalsQuestion():
                return self._rows.totals()
            case messages.PairsQuestion(features):
                _require(max(features) < self._domain.starts[-1] and (np.diff(features) > 0).all())
                return LocalCounts(self._rows).pairs(np.array(features, np.int64))
            case messages.TreesQuestion(steps):
                _require(len({step.tree for step in steps}) == len(steps))
                asked = [self._apply_step(step) for step in steps]
                _require(sum(math.prod(each.shape) for _, each in asked) <= MAX_WORDS)
                answers = parallel_map(lambda pair: pair[0].count(pair[1]).ravel(), asked)
                return np.concatenate(list(answers))
        raise out_of_turn(question)

    def keep(self, result: messages.JobResult, payload: bytes, pool: Pool) -> tuple[None, bytes]:
        if not isinstance(result, messages.TableResult):
            raise out_of_turn(result)
        return None, payload

    def _apply_step(self, step: messages.TreeStep) -> tuple[TreeCounter, count_source.Question]:
        _require(bool(step.plan) != (step.tree in self._trees))
        if step.plan:
            _require(len(self._trees) < MAX_TREES and not step.splits)
            plan = self._check_plan(step)
            self._trees[step.tree] = _Tree(plan, TreeCounter(self._rows, plan))
        tree = self._trees.pop(step.tree) if step.leaves else self._trees[step.tree]
        return tree.counter, tree.question(step)

    def _check_plan(self, step: messages.TreeStep) -> TreePlan:
        sizes = self._domain.sizes
        _require(len({each.column for each in step.plan}) == len(step.plan))
        for each in step.plan:
            _require(each.column < len(sizes) and max(each.codes) < sizes[each.column])
        *predictors, target = (Slots(each.column, each.codes, each.rest) for each in step.plan)
        return TreePlan(target, sizes[target.column], tuple(predictors))


class _Tree:
    def __init__(self, plan: TreePlan, counter: TreeCounter) -> None:
        self.counter, self._plan, self._leaves = counter, plan, {0}

    def question(self, step: messages.TreeStep) -> count_source.Question:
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


@dataclass(frozen=True, kw_only=True)
class Learned:
    """A model or release of all sites' rows. `colluders` sites could unmask one's counts."""

    model: Model
    run: str
    sites: list[str]
    colluders: int
    left_out: dict[str, str]
    bytes_sent: int

    def to_dict(self) -> dict[str, Any]:
        """The document that `--format json` prints."""
        facts = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        return {"rows": self.model.rows, "columns": list(self.model.columns), **facts}


class PooledCounts:
    """A `CountSource` of all the sites of a run. A round carries a level of many trees."""

    def __init__(self, run: Session[TableJob]) -> None:
        self._run = run

    def totals(self) -> Ints:
        return self._run.total(messages.TotalsQuestion())

    def pairs(self, features: Ints) -> Ints:
        total = self._run.total(messages.PairsQuestion(tuple(features.tolist())))
        return total.reshape(len(features), len(features))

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
                total, start = self._run.total(messages.TreesQuestion(steps)), 0
                for number, shape in shapes.items():
                    stop = start + math.prod(shape)
                    growing[number].receive(total[start:stop].reshape(shape).copy())
                    start = stop
                    if growing[number].question is None:
                        del growing[number]
                        advance(1)


def learn(
    folder: Folder,
    dataset: str,
    schema: SchemaSource,
    choice: ReadOptions,
    settings: Settings,
    running: dict[str, Any],
) -> Learned:
    """Start a run that learns one model of all sites' rows, and send it to each."""
    if settings.bins == "auto":
        raise InputError("Sites find bins together only with `--epsilon`. Give that, or `--cuts`.")
    chosen = chosen_fields(schema, choice, folder.dataset(dataset))
    cuts = any(each.cuts or each.apart or each.text_values for each in read_schema(chosen).fields)
    request = messages.TableRequest(chosen, settings.bins, cuts or None)
    agreed = read_schema(chosen)
    missing = [each for each in agreed.shared_missing if each]
    settings = replace(settings, missing=missing, spellings=spellings_of(agreed))
    with session(folder, dataset, request, TableJob, **running) as run:
        model = model_of(grow(domain_of(request), PooledCounts(run), settings), settings)
        run.finish(messages.TableResult(), model_bytes(model, folder))
    return Learned(model=model, **run.facts())


def model_bytes(model: Model, folder: Folder) -> bytes:
    """Return the file of a model, as it is sent to every site."""
    with tempfile.TemporaryDirectory(dir=folder.path) as scratch:
        model.save(file := Path(scratch, "model.vmine"))
        content = file.read_bytes()
    if len(content) > MAX_PAYLOAD:
        raise InputError("The model is too large to send. Use fewer `--chains` or `--columns`.")
    return content


def field_names(schema: dict[str, Any]) -> str:
    """Return the columns of a schema that has not been checked yet, for a log."""
    entries = listed if isinstance(listed := schema.get("fields"), list) else ()
    return ", ".join(str(each.get("name")) for each in entries if isinstance(each, dict))


def chosen_fields(source: SchemaSource, choice: ReadOptions, shared: Dataset) -> dict[str, Any]:
    """Unless the run chooses columns, they are those of the schema that this site shares."""
    schema = with_cuts(without_person(read_schema(source), shared), choice.cuts)
    if not (choice.columns or choice.drop):
        kept, dropped = (
            [*filter(schema.field, map(shared.local_names.agreed, shared.reading.get(key, ())))]
            for key in ("columns", "drop")
        )
        choice = replace(choice, columns=kept, drop=dropped)
    by_name = {field.name: field for field in schema.fields}
    names = public_domain(schema, choice).names
    return replace(schema, fields=tuple(by_name[name] for name in names)).to_document()


def without_person(schema: Schema, shared: Dataset) -> Schema:
    """Return the schema less this site's column of persons, which no run may learn."""
    person = [shared.agreed_person or ""]
    return replace(schema, fields=tuple(f for f in schema.fields if not find_name(f.name, person)))


def _shapes_that_fit(growing: dict[int, GrowingTree]) -> dict[int, tuple[int, ...]]:
    """The shapes of as many answers as fit in one vector."""
    shapes, room = {}, MAX_WORDS
    for number, grower in growing.items():
        assert grower.question is not None
        if (cells := math.prod(grower.question.shape)) <= room:
            shapes[number], room = grower.question.shape, room - cells
    return shapes


def _tree_step(number: int, grower: GrowingTree, *, first: bool) -> messages.TreeStep:
    assert grower.question is not None
    every = (*grower.plan.predictors, grower.plan.target) if first else ()
    plan = tuple(messages.Slotting(slots.column, slots.codes, slots.rest) for slots in every)
    splits = grower.question.splits
    rows = () if splits is None else tuple(map(tuple, splits.tolist()))
    return messages.TreeStep(number, plan, grower.question.kind == "leaves", rows)

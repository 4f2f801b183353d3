"""Learning one model across sites: the ordinary tree growth, on counts that are securely summed."""

import math
import tempfile
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from veilmine._runtime import progress
from veilmine.data.schema import read_schema
from veilmine.data.schema_domain import public_domain
from veilmine.density.learn.count_source import GrowingTree
from veilmine.density.learn.grow import grow
from veilmine.density.model import Model, model_of
from veilmine.density.settings import Settings
from veilmine.errors import InputError
from veilmine.federation.jobs.table_counts import MAX_TREES, domain_of
from veilmine.federation.net.session import Session, session
from veilmine.federation.protocol.channel import MAX_PAYLOAD
from veilmine.federation.protocol.messages import (
    PairsQuestion,
    Slotting,
    TableJob,
    TableResult,
    TotalsQuestion,
    TreesQuestion,
    TreeStep,
)
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import MAX_WORDS
from veilmine.io.arrow import Ints
from veilmine.io.options import ReadOptions, SchemaSource


@dataclass(frozen=True, kw_only=True)
class Learned:
    """A working model of all sites' rows. It would take `colluders` sites to isolate one."""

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

    def __init__(self, run: Session) -> None:
        self._run = run

    def totals(self) -> Ints:
        return self._run.total(TotalsQuestion())

    def pairs(self, features: Ints) -> Ints:
        total = self._run.total(PairsQuestion(tuple(features.tolist())))
        return total.reshape(len(features), len(features))

    def answer(self, growers: Sequence[GrowingTree]) -> None:
        waiting, growing = deque(enumerate(growers)), dict[int, GrowingTree]()
        planned: set[int] = set()
        with progress.task("Growing trees", len(growers)) as advance:
            while waiting or growing:
                while waiting and len(growing) < MAX_TREES:
                    growing.update([waiting.popleft()])
                shapes = _fitting(growing)
                steps = tuple(_step(n, growing[n], first=n not in planned) for n in shapes)
                planned.update(shapes)
                total, start = self._run.total(TreesQuestion(steps)), 0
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
    **running: Any,
) -> Learned:
    job = TableJob(_chosen_fields(schema, choice, folder.dataset(dataset).reading), settings.bins)
    settings = replace(settings, missing=[each for each in job.schema["missingValues"] if each])
    with session(folder, dataset, job, **running) as run:
        model = model_of(grow(domain_of(job), PooledCounts(run), settings), settings)
        with tempfile.TemporaryDirectory(dir=folder.path) as scratch:
            model.save(file := Path(scratch, "model.vmine"))
            content = file.read_bytes()
        if len(content) > MAX_PAYLOAD:
            raise InputError("The model is too large to send. Use fewer --chains or --columns.")
        run.finish(TableResult(), content)
    return Learned(model=model, **run.facts())


def _chosen_fields(
    source: SchemaSource, choice: ReadOptions, shared: dict[str, Any]
) -> dict[str, Any]:
    """Unless the run chooses columns, they are those of the schema that this site shares."""
    schema = read_schema(source)
    if not (choice.columns or choice.drop):
        kept, dropped = (
            [name for name in shared.get(key, ()) if schema.field(name)]
            for key in ("columns", "drop")
        )
        choice = replace(choice, columns=kept, drop=dropped)
    by_name = {field.name: field for field in schema.fields}
    names = public_domain(schema, choice).names
    return replace(schema, fields=tuple(by_name[name] for name in names)).to_document()


def _fitting(growing: dict[int, GrowingTree]) -> dict[int, tuple[int, ...]]:
    """The shapes of as many answers as fit in one vector."""
    shapes, room = {}, MAX_WORDS
    for number, grower in growing.items():
        assert grower.question is not None
        if (cells := math.prod(grower.question.shape)) <= room:
            shapes[number], room = grower.question.shape, room - cells
    return shapes


def _step(number: int, grower: GrowingTree, *, first: bool) -> TreeStep:
    assert grower.question is not None
    every = (*grower.plan.predictors, grower.plan.target) if first else ()
    plan = tuple(Slotting(slots.column, slots.codes, slots.rest) for slots in every)
    splits = grower.question.splits
    rows = () if splits is None else tuple(map(tuple, splits.tolist()))
    return TreeStep(number, plan, grower.question.kind == "leaves", rows)

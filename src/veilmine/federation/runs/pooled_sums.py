"""`PooledSums`: the `Sums` of all sites, in a `FederatedRun` that this site starts."""

import math
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from veilmine._runtime.arrays import Ints
from veilmine.data.schema.document import read_schema
from veilmine.data.sums import KeyQuery, SumQuery, View
from veilmine.density.model import Model
from veilmine.errors import InputError, warn
from veilmine.federation.options import RunOptions
from veilmine.federation.protocol.channel import MAX_PAYLOAD
from veilmine.federation.protocol.messages import Plain, Question, RunRequest
from veilmine.federation.runs.portable import plain
from veilmine.federation.runs.session import Session, session
from veilmine.federation.runs.shared_rows import SharedRows
from veilmine.federation.store.account import Noise, SiteSpending
from veilmine.federation.store.folder import Folder
from veilmine.guarantee.provenance import Unit
from veilmine.io.output.result import Result
from veilmine.io.output.writing import json_text
from veilmine.privacy.dp.mechanisms import Spending
from veilmine.privacy.dp.noisy_sums import NoisySum, Selected, Sums
from veilmine.series.units import SeriesSource

U = TypeVar("U")
V = TypeVar("V")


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


class FederatedRun:
    """A run that is proposed to the other sites when its learner takes its first view.

    Args:
        kind: The command, for logs and ledgers.
        data: What it runs on: "table", which includes baskets, "series" or "events".
        spec: The run's options. Those that are not about the sites go into the request.
        told: What else an owner who is asked for approval should see.
    """

    def __init__(
        self, folder: Folder, dataset: str, kind: str, data: str, spec: Any, **told: Any
    ) -> None:
        self.shared = shared = folder.settled_dataset(dataset)
        self._folder, self._kind, self._spec, self._told = folder, kind, spec, told
        self._data, self._stack = shared.check_run(data, spec), ExitStack()
        self.session: Session | None = None
        self._views: tuple[Plain, ...] = ()
        self._id, self._spending, self._noise = secrets.token_hex(8), None, None
        if budget := spec.budget:
            unit = shared.privacy_unit or "row"
            self._noise = Noise(budget.epsilon, budget.delta, unit, getattr(spec, "period", None))
            self._spending = SiteSpending(budget, unit=Unit(unit), purpose=kind, run_id=self._id)

    def __enter__(self) -> "PooledSums[Any]":
        shared = self.shared
        if self._data == "series":
            return PooledSums(self, SeriesSource((), shared.series_options(), shared.series_unit))
        rows = SharedRows(shared)
        return PooledSums(self, rows.declared() if self._noise else rows.blank())

    def __exit__(self, *ending: Any) -> None:
        self._stack.__exit__(*ending)

    @property
    def spending(self) -> Spending | None:
        return self.session.job.spending if self.session else self._spending

    def opened(self, first: View[Any, Any] | None = None) -> Session:
        """Return the session, which the `first` view proposes."""
        if self.session is None:
            assert first is not None, "Sites are asked only through a view."
            request = RunRequest(
                self._kind,
                self._data,
                self._options(),
                tuple(first.needs()),
                plain(first),
                self._noise,
            )
            proposed = session(self._folder, self.shared, self._id, request, self._spec)
            self.session = self._stack.enter_context(proposed)
        return self.session

    def question(self, views: tuple[Plain, ...], query: object, *shares: float) -> Question:
        """Return the next question, without the views that the last one had."""
        last, self._views = dict(enumerate(self._views)), views
        new = tuple(None if each is last.get(at) else each for at, each in enumerate(views))
        return Question(new, plain(query), *map(float, shares))

    def publish(self, model: Model) -> Learned:
        """Send a model to every site."""
        with tempfile.TemporaryDirectory(dir=self._folder.path) as scratch:
            model.save(file := Path(scratch, "model.vmine"))
            content = file.read_bytes()
        if len(content) > MAX_PAYLOAD:
            raise InputError("The model is too large to send. Use fewer `--chains` or `--columns`.")
        self.opened().finish(content)
        return Learned(model=model, **self.opened().facts())

    def announce(self, found: Result, *, own: Result | None = None) -> Any:
        """Send a result to every site, and return it as this one sees it, or else its `own`."""
        run = self.opened()
        document = found.across(run.participant.pool).to_dict()
        kept = run.finish(f"{json_text(document)}\n".encode())
        found = own if own is not None else found if kept is None else kept
        for note in getattr(found, "notes", None) or ():
            warn(note)
        return found.across(run.facts())

    def _options(self) -> dict[str, Any]:
        """Return what the run asks, without the paths and the figures of this machine."""
        given: Mapping[str, Any] = self._spec.keywords()
        own = {*RunOptions.options(), "update", "hierarchy", "value", "time", "series_id", "person"}
        options = {name: value for name, value in given.items() if name not in own} | self._told
        if options.get("schema") is not None:
            options["schema"] = read_schema(options["schema"]).to_document()
        sent: dict[str, Any] = msgspec.to_builtins(options, enc_hook=str)
        return sent


class PooledSums(Sums[U]):
    """The sums of all sites. In a private run, only totals that hold every site's noise open."""

    def __init__(self, run: FederatedRun, source: Any, views: tuple[Plain, ...] = ()) -> None:
        self._run, self.source, self._views = run, source, views

    @property
    def spending(self) -> Spending | None:  # type: ignore[override]
        return self._run.spending

    @property
    def sites(self) -> int:  # type: ignore[override]
        return len(self._run.opened().participant.sites)

    def view(self, step: View[U, V]) -> "PooledSums[V]":
        self._run.opened(step)
        return PooledSums(self._run, self.source, (*self._views, plain(step)))

    def sigma(self, share: float, norm: float = 1.0) -> float:
        if (spending := self.spending) is None:
            return 0.0
        own = self._run.opened().job.sums_of(self._views)
        each = spending.sigma(norm * own.bound * own.row_weight, share)
        return each * math.sqrt(self.sites) / own.row_weight

    def measure(self, query: SumQuery[U], share: float) -> NoisySum:
        run = self._run.opened()
        total = run.total(self._run.question(self._views, query, share))
        sigma = self.sigma(share, query.norm) if self.spending else 0.0
        return NoisySum(total / run.job.sums_of(self._views).row_weight, sigma)

    def total(self, query: SumQuery[U]) -> Ints:
        if self.spending is not None:
            raise RuntimeError("A private run asked for an exact sum.")
        return self._run.opened().total(self._run.question(self._views, query, 1))

    def select(
        self, query: KeyQuery[U], share: float, delta_share: float | None = None
    ) -> Selected:
        asked = self._run.question(self._views, query, share, delta_share or share)
        return Selected(*self._run.opened().select(asked))

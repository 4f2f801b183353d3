"""What a run may read of a shared data set, and the limits on what it sees of series."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from veilmine._runtime.arrays import Floats
from veilmine.data.schema.document import read_schema
from veilmine.errors import InputError, as_written
from veilmine.federation.protocol.messages import Propose, ProtocolError, RunRequest
from veilmine.federation.runs.shared_rows import SharedRows, SitePoll
from veilmine.federation.store.account import Account
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import History, request_digest
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.series.look import SeriesLook
from veilmine.series.read.private import PrivateSeriesTable
from veilmine.series.read.tables import SeriesReader
from veilmine.series.units import SeriesSource


@dataclass(frozen=True, eq=False)
class Holding:
    """A data set at its site, as it was when a run was proposed."""

    folder: Folder
    dataset: Dataset
    policy: Policy
    stamps: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: Folder, policy: Policy, asked: Propose) -> "Holding":
        """Return the data set of a proposal, unless it is not what the run is on."""
        if asked.dataset not in folder.dataset_files():
            raise PolicyError(f"It shares no data set named {asked.dataset}.")
        dataset = folder.settled_dataset(asked.dataset)
        for what in ("variable", "unit"):
            if (own := getattr(dataset, what)) != (theirs := getattr(asked, what)):
                own, theirs = (repr(text) if text else "not given" for text in (own, theirs))
                raise PolicyError(f"Its {what} is {own}, and the run's is {theirs} (`--{what}`).")
        folder.ledgers(dataset)  # One that is missing stops every run.
        dataset.check_kind(asked.job.data)
        return cls(folder, dataset, policy)

    @property
    def account(self) -> Account:
        return Account(self.folder, self.dataset, self.policy)

    def unchanged(self) -> AbstractContextManager[None]:
        """Refuse to go on if the files change within the block, or have since the first."""
        return self.dataset.unchanged(self.stamps)

    def shared(self, request: RunRequest, notes: list[str]) -> "SharedRows | SharedSeries":
        """Return what a run may read, or refuse a column that is not shared. Nothing is read."""
        dataset, period = self.dataset, request.noise.period if request.noise else None
        # Where a row is a basket, the owner has to drop its date, or that would be an item.
        dates = [period.column] if period and not dataset.reading.get("baskets") else []
        for name in (*request.columns, *dates):
            if not dataset.shares(name):
                raise PolicyError(f"Its owner does not share {name!r:.60}. Leave that column out.")
        if request.data == "series":
            options, unit = dataset.series_options(), dataset.series_unit
            files = dataset.paths() if request.noise else dataset.files_with_rows(options.reading)
            return SharedSeries(files, options, unit, holding=self, request=request, notes=notes)
        schema = request.options.get("schema")
        try:
            # Any other value would be taken for the path of a file at this site.
            schema = None if schema is None else read_schema(dict(schema)).to_document()
        except (ValueError, TypeError) as error:
            raise ProtocolError(f"a schema that cannot be used: {str(error)[:300]}") from None
        return SharedRows(dataset, request.columns, schema, period)


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedSeries(SeriesSource):
    """A site's series, with the policy and the history that limit what a run may see of them."""

    holding: Holding
    request: RunRequest
    notes: list[str]

    def exact(self) -> "SharedSeries":
        return self

    def blank(self) -> "SharedSeries":
        """Return these series with no reading, on which a private run's questions are checked."""
        return replace(self, series=())

    def poll(self, view: Any) -> SitePoll:
        """Read the series for a private search, and return their votes."""
        asked = view.parameters
        options = self.options.within_unit(self.unit, asked.window, asked.step)
        reader = SeriesReader(self.data, options, PrivateSeriesTable, by_clock=asked.by_clock)
        if (table := reader.first_table) and table.roles and not table.roles.times:
            options = replace(options, time=False)
        look, read = SeriesLook(options, asked), replace(self, series=reader.read())

        def settled(tallies: Floats, sigma: float) -> SharedSeries:
            voted = look.settle(tallies, sigma)
            return read if voted == options else replace(self, options=voted)

        return SitePoll(look.total(read), look.norm, settled)

    def check(self, view: Any) -> None:
        """Refuse a search that the policy rules out, or that does not suit these series."""
        asked, policy = getattr(view, "parameters", None), self.holding.policy
        if self.request.noise and asked:
            try:
                self.options.within_unit(self.unit, asked.window, asked.step)
            except InputError as error:
                raise PolicyError(as_written(error)) from None
        if asked and hasattr(asked, "word"):
            policy.check_words(asked.word, asked.alphabet)
            if self.request.noise:
                policy.check_level(view.privacy_level)
        elif policy.min_privacy_level:
            raise PolicyError(
                "Shapes have no privacy level, and it asks for one (min_privacy_level)."
            )
        elif (own := len(self.options.variables) or 1) != (
            len(getattr(view, "variables", ())) or 1
        ):
            raise PolicyError(f"Its shapes have another number of variables: {own} (`--value`).")

    def pool(self, center: float, scale: float) -> None:
        """Put a pooled scaling on record. Its initiator can steer it, so a new one is a new run."""
        self.notes.append(f"Pooled center={center!r} scale={scale!r}")
        asked, most = request_digest(self.request.view), self.holding.policy.max_exact_runs
        self.change_history(lambda history: history.pooling(asked, (center, scale), most=most))

    def change_history(self, change: Callable[[History], History]) -> None:
        self.holding.folder.change_history(self.holding.dataset.name, change)

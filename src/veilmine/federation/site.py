"""`Site`: everything that an owner does with a site's folder.

Runs import their modules when they are called, so that setting a site up stays quick.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from veilmine.checks import real_number
from veilmine.density.settings import Settings
from veilmine.errors import InputError, RefusedError, as_written, warn
from veilmine.federation import TIMEOUT
from veilmine.federation.options import (
    ConfirmRun,
    LearnRun,
    MotifRun,
    RunOptions,
    ShapeRun,
    ShareSpec,
)
from veilmine.federation.store import documents, log
from veilmine.federation.store.approvals import Approvals, State
from veilmine.federation.store.cards import CARD, Card, Identity, choose_address, write_card
from veilmine.federation.store.datasets import DATASET, Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import History, Scope
from veilmine.io.names import find_name
from veilmine.io.options import ReadOptions, SchemaSource
from veilmine.privacy.dp.ledger import Ledger
from veilmine.series.parameters import MotifOptions
from veilmine.series.read.series_options import MeterOptions, SeriesColumns
from veilmine.series.shapes.parameters import ShapeOptions
from veilmine.spec import takes

if TYPE_CHECKING:
    from veilmine.federation.jobs.table import Learned
    from veilmine.itemsets.results.patterns import Itemsets, Rules
    from veilmine.series.motifs.results import Motifs
    from veilmine.series.shapes.results import Shapes

_Path = str | os.PathLike[str]


class Site:
    """One organisation's keys, policy, partners and shared data sets, kept in a folder."""

    def __init__(self, folder: _Path) -> None:
        """Open the site in `folder`, which `Site.create` or `veilmine site init` made."""
        self._folder = Folder.open(folder)
        self._approvals = Approvals(self._folder)
        self._card = self._folder.card()

    def __repr__(self) -> str:
        return f"veilmine.Site({str(self._folder.path)!r})"

    @classmethod
    def create(
        cls,
        folder: _Path,
        *,
        name: str,
        address: str | None = None,
        listen: str | None = None,
        relay: str | None = None,
    ) -> Self:
        """Make a new site: its keys, its card and its policy.

        Args:
            folder: Where the site keeps them. Existing keys are never replaced.
            name: What partners call this site.
            address: The HOST:PORT that partners dial.
            listen: The HOST:PORT to listen on, if it differs, as behind a router.
            relay: In place of `address`, the ws:// or wss:// URL of a relay. No port is opened.
        """
        if relay is not None and listen is not None:
            raise InputError("A site with a relay listens nowhere. Leave out `--listen`.")
        identity = Identity.generate(name, choose_address(address, relay))
        Folder.create(folder, identity, listen or address or "")
        return cls(folder)

    @property
    def name(self) -> str:
        return self._card.name

    @property
    def card(self) -> Path:
        """The public file to hand to partners."""
        return self._folder.card_file

    @property
    def fingerprint(self) -> str:
        """The card's SHA-256, which partners compare with the one that `trust` gives them."""
        return self._card.fingerprint

    def trust(self, *cards: _Path, replace: bool = False) -> dict[str, str]:
        """Pin partners' cards, all or none, and return their fingerprints by name.

        Args:
            cards: The paths of their `card.json` files. The site's own is passed over.
            replace: Accept a new key for a name that is known.
        """
        fix = "Ask that site for its card.json."
        known, added = self._folder.trusted(), dict[str, Card]()
        for path in cards:
            card = documents.read(path, CARD, fix=fix)
            if card.fingerprint == self.fingerprint:
                continue
            for other in (self._card, *added.values(), *known.values()):
                if other.fingerprint != card.fingerprint:
                    _check_distinct(card, other, path, replace and other is known.get(card.name))
            added[card.name] = card
        for name, card in added.items():
            if known.get(name, card).first_fingerprint != card.first_fingerprint:
                warn(
                    f"The earlier key of {name} has not signed for the new one. Data sets that "
                    "have answered exact runs with that site need 'veilmine site consent'."
                )
            write_card(self._folder.place("trusted", f"{name}.json"), card)
            self._record("trusted", f"{name} at {card.address}, fingerprint {card.fingerprint}")
        return {name: card.fingerprint for name, card in added.items()}

    def distrust(self, name: str) -> None:
        """Remove the card of the partner `name`. Its next connection is refused."""
        self._trusted_cards([name])
        self._folder.place("trusted", f"{name}.json").unlink()
        self._record("distrusted", name)

    @takes(ShareSpec)
    def share(self, dataset: str, data: _Path | Sequence[_Path], spec: ShareSpec) -> None:
        """Offer files to runs under a name that all sites use. Sharing again keeps its history.

        Args:
            dataset: The data set's name.
            data: A file, or several. They are read anew for each run.
        """
        shared = Dataset.of(
            dataset,
            data,
            spec.keywords(MeterOptions, ReadOptions),
            rename=spec.rename,
            recode=spec.recode,
            variable=(spec.variable or dataset).strip(),
            unit=(spec.unit or "").strip() or None,
            allow_exact_counts=spec.allow_exact_counts,
            person=spec.person,
            max_rows=spec.max_rows,
        )
        for name in self._folder.dataset_files():
            if name != dataset and name.casefold() == dataset.casefold():
                raise InputError(f"{name} is shared already. Spell the name that way.")
        documents.write(self._folder.place("datasets", f"{dataset}.json"), DATASET, shared)
        for other in self._folder.datasets().values():
            if other.name != dataset and other.overlaps(shared):
                warn(
                    f"{other.name} has some of the same files. Each data set has its own consent "
                    "and budget, so sums over the two could be subtracted."
                )
        exact = ", with exact counts" * spec.allow_exact_counts
        self._record("shared", f"{', '.join(shared.files)}{exact}", dataset=dataset)

    def unshare(self, dataset: str) -> None:
        """Stop offering `dataset`. Its history and ledger stay, for if it is shared again."""
        self._folder.dataset_file(dataset).unlink()
        self._record("unshared", "", dataset=dataset)

    def consent(self, dataset: str, *, sites: Sequence[str] = ()) -> list[str]:
        """Let `dataset`, as it is now, answer for this site and `sites`, and for no other group.

        By default the group is the one that it answers for already. The limits on the words of
        exact motif runs start afresh. Returns the group's names.
        """
        shared, before = self._folder.dataset(dataset), self._folder.history(dataset).scope
        if not sites and before is None:
            raise InputError(f"{dataset} has not answered yet. Name its group with `--sites`.")
        names = [sites] if isinstance(sites, str) else sites or list(before.group if before else ())
        group = [self._card, *self._trusted_cards([name for name in names if name != self.name])]
        scope = Scope.of(group, shared.fingerprint())
        self._folder.change_history(dataset, lambda history: history.consenting(scope))
        self._record("consented", ", ".join(scope.group), dataset=dataset)
        return list(scope.group)

    def check(self, dataset: str, *, schema: SchemaSource | None = None) -> dict[str, Any]:
        """Return how a data set reads, and its `problems`. This quotes cells, and sends nothing.

        Args:
            dataset: A data set that this site shares.
            schema: The Table Schema that a table or baskets must fit. Without one, the data is
                read as series.
        """
        from veilmine.federation.jobs.rows.schema_fit import describe_fit
        from veilmine.federation.jobs.series_fit import describe_series

        shared = self._folder.dataset(dataset)
        if schema is None:
            return describe_series(shared)
        return describe_fit(shared, schema, self._folder.policies().policy_of(dataset))

    def requests(self) -> list[dict[str, Any]]:
        """Return the runs that the policy has held for the owner: what each asks and costs."""
        return [{"id": each.id, **msgspec.to_builtins(each)} for each in self._approvals.all()]

    def approve(self, request: str) -> None:
        """Let one run of the held `request`, an id from `requests`, go ahead within a week."""
        self._decide(request, "approved")

    def deny(self, request: str) -> None:
        """Decline the held `request`, an id from `requests`, and its repeats for a week."""
        self._decide(request, "denied")

    def describe(self) -> dict[str, Any]:
        """Return the card, partners and data sets that `veilmine site show` prints."""
        policies, datasets = self._folder.policies(), self._folder.datasets()
        for name in policies.datasets.keys() - self._folder.dataset_files().keys():
            warn(f"{self._folder.policy_file} has settings for {name}, which is not shared.")
        described = []
        for name, each in datasets.items():
            try:
                spending = self._describe_spending(name, self._folder.history(name))
            except InputError as error:  # It stops the runs on this data set alone.
                warn(as_written(error))
                continue
            policy = msgspec.to_builtins(policies.policy_of(name))
            own = {
                **msgspec.structs.asdict(each),
                "local_names": msgspec.to_builtins(each.local_names),
            }
            described.append({**own, "policy": policy, **spending})
        return {
            **_describe_card(self._card),
            "listen": None if self._card.relayed else policies.listen or self._card.address,
            "trusted": [_describe_card(card) for card in self._folder.trusted().values()],
            "datasets": described,
        }

    def status(self, *, timeout: float = TIMEOUT / 2) -> dict[str, Any]:
        """Return which partners answer within `timeout` seconds, and each data set's budget."""
        from veilmine.federation.runs.status import status

        return status(self._folder, real_number("`--timeout`", timeout, 0.1, 3600))

    def rekey(self, *, lost: bool = False) -> str:
        """Replace the site's key and card, keep all else, and return the new fingerprint.

        Partners `trust` the new card with `replace=True`. The old key signs for it, so data sets
        keep their groups; if it is `lost`, they need `consent` at every site.
        """
        self._card = self._folder.replace_key(lost=lost)
        self._record("rekeyed", f"fingerprint {self.fingerprint}")
        return self.fingerprint

    def move(self, *, address: str | None = None, relay: str | None = None) -> None:
        """Put another `address` or a `relay` on the site's card, for partners to `trust` again."""
        where, listen = choose_address(address, relay), self._folder.policies().listen
        self._card = self._folder.move(where)
        self._record("moved", where)
        if address and listen not in ("", address):
            warn(f"The site listens on {listen}, as 'listen' in {self._folder.policy_file} says.")

    def log(self) -> list[dict[str, Any]]:
        """Return the log, oldest first: each request, each decision and the bytes sent."""
        return log.entries(self._folder.log_file)

    def serving(
        self, *, watcher: Callable[[str], None] = lambda line: None
    ) -> AbstractContextManager[str]:
        """Answer other sites' runs in the background for as long as a `with` block lasts.

        It yields the address. `watcher` gets a line for each run and each refused connection.
        """
        from veilmine.federation.jobs.registry import JOBS
        from veilmine.federation.runs.server import serving

        self.describe()  # A damaged file is better found now than in somebody else's run.
        return serving(self._folder, JOBS, watcher)

    @takes(MotifRun)
    def find_motifs(self, dataset: str, spec: MotifRun) -> "Motifs":
        """Find the shapes that recur in the series of all sites, with this site's own occurrences.

        `value`, `time` and `series_id` hold only at sites whose owners have named none of them,
        and without `epsilon` only at those that also allow exact counts. With it, each site adds
        the full noise, and charges its own ledger.

        Args:
            dataset: The name under which the sites share their series.
        """
        from veilmine.federation.jobs.motifs import find_motifs

        asked = spec.keywords(MotifOptions, SeriesColumns, RunOptions)
        return find_motifs(self._folder, dataset, spec.budget, spec.privacy_unit, asked)

    @takes(LearnRun)
    def learn(self, dataset: str, spec: LearnRun) -> "Learned":
        """Learn one working model or private release, the result's `model`, of all sites' rows.

        All sites see the `schema`. Without `epsilon`, every site must allow exact counts. `person`
        is only a check on the column that this site named in `share`.

        Args:
            dataset: The name under which the sites share their tables or, with `epsilon`, baskets.
        """
        from veilmine.federation.jobs.release import learn_release
        from veilmine.federation.jobs.table import learn

        if spec.schema is None:
            raise InputError("Give `--schema`: the public categories and bounds of all sites.")
        choice, settings = spec.part(ReadOptions, schema=None), spec.part(Settings, cuts=None)
        asked = spec.schema, choice, settings, spec.keywords(RunOptions)
        if budget := spec.budget:
            shared = self._folder.dataset(dataset)
            named = {shared.person or "", shared.agreed_person or ""}
            if spec.person and not find_name(spec.person, list(named)):
                raise InputError(
                    "Each owner names their own column of persons, in "
                    "'veilmine site share --person'. This site has not named that one."
                )
            bounds = {name: getattr(spec, name) for name in ("target", "max_rows", "max_items")}
            return learn_release(self._folder, dataset, budget, *asked, **bounds)
        return learn(self._folder, dataset, *asked)

    @takes(ShapeRun)
    def find_shapes(self, dataset: str, spec: ShapeRun) -> "Shapes":
        """Find the typical windows of the series of all sites.

        Without `epsilon`, every site must allow exact counts.

        Args:
            dataset: The name under which the sites share their series.
        """
        from veilmine.federation.jobs.shapes import find_shapes

        asked = spec.keywords(ShapeOptions, SeriesColumns, RunOptions)
        return find_shapes(self._folder, dataset, spec.budget, spec.privacy_unit, asked)

    @takes(ConfirmRun)
    def confirm(
        self, dataset: str, result: "Itemsets | Rules | Mapping[str, Any] | _Path", spec: ConfirmRun
    ) -> "Itemsets | Rules":
        """Count saved itemsets or rules on the rows of all sites, and say which rules stand.

        `epsilon` needs a `schema`. Without it, every site must allow exact counts.

        Args:
            dataset: The name under which the sites share their tables or baskets.
            result: Itemsets or rules, or the path of their JSON. All sites see the list.
        """
        from veilmine.federation.jobs.confirm import confirm

        chosen = {name: getattr(spec, name) for name in ("schema", "significant", "max_rows")}
        running = spec.keywords(RunOptions)
        return confirm(self._folder, dataset, result, spec.budget, running, **chosen)

    def _decide(self, request: str, state: State) -> None:
        held = self._approvals.decide(request, state)
        detail = f"Request {held.id}: {held.asks}"
        self._record(state, detail, dataset=held.dataset, initiator=held.initiator)

    def _trusted_cards(self, names: Sequence[str]) -> list[Card]:
        trusted = self._folder.trusted()
        if unknown := [name for name in names if name not in trusted]:
            raise InputError(
                f"This site does not trust {unknown[0]!r:.60}, but {', '.join(trusted) or 'none'}."
            )
        return [trusted[name] for name in names]

    def _describe_spending(self, dataset: str, history: History) -> dict[str, Any]:
        ledger = self._folder.ledger_file(dataset)
        return {
            "group": history.scope and list(history.scope.group),
            "exact_runs": len(history.exact_jobs),
            "epsilon_spent": Ledger(ledger).describe()["epsilon_spent"] if ledger.exists() else 0.0,
        }

    def _record(self, event: str, detail: str, **facts: str) -> None:
        log.record(self._folder.log_file, event, detail=detail, **facts)


def _describe_card(card: Card) -> dict[str, str]:
    return {"name": card.name, "address": card.address, "fingerprint": card.fingerprint}


def _check_distinct(card: Card, other: Card, path: _Path, replaces: bool) -> None:
    if other.key == card.key:
        raise RefusedError(f"{path} has the key of {other.name}. One site cannot count as two.")
    if other.name.casefold() == card.name.casefold() and not replaces:
        raise RefusedError(
            f"{path} has another key than the card that this site has for {other.name}. If that "
            "site has made new keys, compare fingerprints with its owner and add `--replace`."
        )

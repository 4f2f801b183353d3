"""`Site`: everything that an owner does with a site's folder.

Runs import their modules when they are called, so that setting a site up stays quick.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import msgspec

from veilmine.checks import choice, real_number
from veilmine.errors import InputError, RefusedError, as_written, warn, with_flags
from veilmine.federation import TIMEOUT
from veilmine.federation.options import (
    ConfirmRun,
    LearnRun,
    MotifRun,
    ShapeRun,
    ShareSpec,
    SiteSpec,
    Whereabouts,
    run_spec,
)
from veilmine.federation.store import documents, log
from veilmine.federation.store.approvals import Approvals, State
from veilmine.federation.store.cards import CARD, Card, Identity, choose_address
from veilmine.federation.store.datasets import DATASET, Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.history import Scope
from veilmine.federation.store.policy import Policy
from veilmine.io.options import SchemaSource
from veilmine.kinds import all_kinds
from veilmine.spec import takes

if TYPE_CHECKING:
    from veilmine.federation.runs.pooled_sums import Learned
    from veilmine.io.output.result import Result
    from veilmine.itemsets.results.patterns import Itemsets, Rules
    from veilmine.motifs.results import Motifs
    from veilmine.shapes.results import Shapes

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
    @takes(SiteSpec)
    def create(cls, folder: _Path, spec: SiteSpec) -> Self:
        """Make a new site in `folder`: its keys, its card and its policy. No key is replaced."""
        identity = Identity.generate(spec.name, choose_address(spec.address, spec.relay))
        Folder.create(folder, identity, spec.listen or spec.address or "")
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
                    "have answered with that site need 'veilmine site consent'."
                )
            documents.write(self._folder.place("trusted", f"{name}.json"), CARD, card)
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

        This fixes the kind of data, its columns and whom private runs protect. Files that have
        answered under another name keep their budget and their group.

        Args:
            dataset: The data set's name.
            data: A file, or several. They are read anew for each run.
        """
        from veilmine.federation.store.sharing import new_dataset

        for name in self._folder.dataset_files():
            if name != dataset and name.casefold() == str(dataset).casefold():
                raise InputError(f"{name} is shared already. Spell the name that way.")
        allowed = self._folder.policies().policy_of(str(dataset)).privacy_units
        shared = new_dataset(dataset, data, spec, allowed)
        documents.write(self._folder.place("datasets", f"{dataset}.json"), DATASET, shared)
        exact = ", with exact counts" * spec.allow_exact_counts
        self._record("shared", f"{', '.join(shared.files)}{exact}", dataset=dataset)

    def terms(self, dataset: str) -> str:
        """Return in plain words what a data set is shared as, and for which runs."""
        shared, policy = self._folder.dataset(dataset), self._folder.policies().policy_of(dataset)
        if not shared.holds_rows:
            return f"Sharing {dataset}, which has no rows. Share it again when it has some."
        runs = "Only runs with `--epsilon` are answered"
        if policy.require_dp is not True and shared.allow_exact_counts:
            runs = "All runs are answered, and exact ones can show single rows"
        elif policy.require_dp is False and shared.kind == "series" and not shared.person:
            runs = "Runs with `--epsilon` are answered, and coarse exact motif runs"
        hint = " If a person has several, add `--person`." * (
            shared.privacy_unit in ("row", "basket")
        )
        return with_flags(
            f"Sharing {dataset} as {'a ' * (shared.kind == 'table')}{shared.kind}. Private runs "
            f"hide one {shared.privacy_unit}.{hint} {runs}."
        )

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
        self._folder.consent(shared, scope)
        self._record("consented", ", ".join(scope.group), dataset=dataset)
        return list(scope.group)

    def check(self, dataset: str, *, schema: SchemaSource | None = None) -> dict[str, Any]:
        """Return how a data set reads, and its `problems`. This quotes cells, and sends nothing.

        Args:
            dataset: A data set that this site shares.
            schema: A Table Schema that a table or baskets must fit.
        """
        from veilmine.federation.runs.schema_fit import describe_fit, describe_series

        shared = self._folder.settled_dataset(dataset)
        if schema is None and shared.kind == "series":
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
        policies, described = self._folder.policies(), []
        for name in policies.datasets.keys() - self._folder.dataset_files().keys():
            warn(f"{self._folder.policy_file} has settings for {name}, which is not shared.")
        for name in self._folder.dataset_files():
            try:
                described.append(
                    self._describe(self._folder.dataset(name), policies.policy_of(name))
                )
            except InputError as error:  # It stops the runs on this data set alone.
                warn(as_written(error))
        return {
            **_describe_card(self._card),
            "listen": None if self._card.relayed else policies.listen or self._card.address,
            "trusted": [_describe_card(card) for card in self._folder.trusted().values()],
            "datasets": described,
        }

    def status(self, *, timeout: float = TIMEOUT / 2) -> dict[str, Any]:
        """Return which partners answer within `timeout` seconds, and each data set's budget."""
        from veilmine.federation.runs.status import status

        reached = status(self._folder, real_number("`--timeout`", timeout, 0.1, 3600))
        keys = "name", "total_epsilon", "epsilon_spent", "epsilon_left", "exact_runs_left"
        budgets = [{key: each[key] for key in keys} for each in self.describe()["datasets"]]
        return {"name": self.name, "address": self._card.address, **reached, "datasets": budgets}

    def rekey(self, *, lost: bool = False) -> str:
        """Replace the site's key and card, keep all else, and return the new fingerprint.

        Partners `trust` the new card with `replace=True`. The old key signs for it, so data sets
        keep their groups; if it is `lost`, they need `consent` at every site.
        """
        self._card = self._folder.replace_key(lost=lost)
        self._record("rekeyed", f"fingerprint {self.fingerprint}")
        return self.fingerprint

    @takes(Whereabouts)
    def move(self, spec: Whereabouts) -> None:
        """Put another `address` or a `relay` on the site's card, for partners to `trust` again."""
        where, listen = choose_address(spec.address, spec.relay), self._folder.policies().listen
        self._card = self._folder.move(where)
        self._record("moved", where)
        if spec.address and listen not in ("", where):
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
        from veilmine.federation import learners
        from veilmine.federation.runs.server import serving

        learners.load()
        self.describe()  # A damaged file is better found now than in somebody else's run.
        return serving(self._folder, watcher)

    @takes(MotifRun)
    def find_motifs(self, dataset: str, spec: MotifRun) -> "Motifs":
        """Find the shapes that recur in the series of all sites, with this site's own occurrences.

        Each owner names their columns and their unit in `share`; here those are only a check.

        Args:
            dataset: The name under which the sites share their series.
        """
        return self.find("motifs", dataset, **spec.keywords())

    @takes(ShapeRun)
    def find_shapes(self, dataset: str, spec: ShapeRun) -> "Shapes":
        """Find the typical windows of the series of all sites.

        Without `epsilon`, every site must allow exact counts.

        Args:
            dataset: The name under which the sites share their series.
        """
        return self.find("shapes", dataset, **spec.keywords())

    @takes(LearnRun)
    def learn(self, dataset: str, spec: LearnRun) -> "Learned":
        """Learn one working model or private release, the result's `model`, of all sites' rows.

        All sites see any `schema`. Without `epsilon`, it is needed, and every site must allow exact
        counts. `person` is only a check on the column that this site named in `share`.

        Args:
            dataset: The name under which the sites share their tables or, with `epsilon`, baskets.
        """
        from veilmine.data.schema.document import read_schema
        from veilmine.federation.learners.trees import learn_model
        from veilmine.federation.runs.pooled_sums import FederatedRun
        from veilmine.privacy.releases import going_on, learn_release

        spec = going_on(spec)
        shared = self._folder.settled_dataset(dataset)
        if spec.schema is not None and not spec.columns and shared.kind == "table":
            schema = read_schema(spec.schema)
            if not (schema.partial and spec.budget):
                names = [each.name for each in schema.fields if shared.shares(each.name)]
                spec = spec.part(LearnRun, columns=names)
        run = FederatedRun(self._folder, dataset, "learn", "table", spec)
        with run as sums:
            private = spec.budget is not None
            model = learn_release(sums, spec) if private else learn_model(sums, spec)
            return run.publish(model)

    @takes(ConfirmRun)
    def confirm(
        self, dataset: str, result: "Itemsets | Rules | Mapping[str, Any] | _Path", spec: ConfirmRun
    ) -> "Itemsets | Rules":
        """Count saved itemsets or rules on the rows of all sites, and say which rules stand.

        `epsilon` needs a `schema`. Without it, every site must allow exact counts.

        Args:
            dataset: The name under which the sites share their tables or baskets.
            result: Itemsets or rules, or the path of their JSON. All sites see the list, but no
                figure that was mined exactly.
        """
        from veilmine.federation.learners.confirm import confirm

        found: Itemsets | Rules = confirm(self._folder, dataset, result, spec)
        return found

    @overload
    def find(self, kind: Literal["motifs"], dataset: str, **options: Any) -> "Motifs": ...
    @overload
    def find(self, kind: Literal["shapes"], dataset: str, **options: Any) -> "Shapes": ...
    @overload
    def find(self, kind: str, dataset: str, **options: Any) -> "Result": ...
    def find(self, kind: str, dataset: str, **options: Any) -> "Result":
        """Find a kind of pattern, such as "sequences", in the data of all sites.

        Args:
            kind: The name of its command.
            dataset: The name under which the sites share their data.
            options: Those of `veilmine federate KIND`.
        """
        from veilmine.federation.runs.pooled_sums import FederatedRun

        known = {each.name: each for each in all_kinds() if each.pooled}
        chosen = known[choice("kind", kind, tuple(known))]
        spec = run_spec(chosen).from_keywords(options)
        run = FederatedRun(self._folder, dataset, kind, chosen.data, spec)
        with run as sums:
            found: Result = run.announce(chosen.load("pooled")(sums, spec))
        return found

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

    def _describe(self, dataset: Dataset, policy: Policy) -> dict[str, Any]:
        from veilmine.federation.store.account import Account

        history = self._folder.history(dataset.name)
        left, runs = Account(self._folder, dataset, policy).balance(), len(history.exact_jobs)
        exact = policy.require_dp is False or (
            policy.require_dp == "auto" and dataset.allow_exact_counts
        )
        return {
            **msgspec.structs.asdict(dataset),
            "local_names": msgspec.to_builtins(dataset.local_names),
            "policy": msgspec.to_builtins(policy),
            "group": history.scope and list(history.scope.group),
            "exact_runs": runs,
            "exact_runs_left": max(policy.max_exact_runs - runs, 0) if exact else 0,
            "total_epsilon": left.total.epsilon,
            "epsilon_spent": left.epsilon_spent,
            "epsilon_left": left.epsilon_left(left.total.delta),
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

"""A site's folder. Nothing is cached, so what its owner changes holds from the next run on."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from filelock import FileLock
from msgspec.structs import replace

from veilmine._runtime.atomic import atomic_write
from veilmine.errors import InputError
from veilmine.federation.store import documents
from veilmine.federation.store.cards import CARD, Card, Identity, host_and_port
from veilmine.federation.store.datasets import DATASET, Dataset
from veilmine.federation.store.history import HISTORY, History, Scope
from veilmine.federation.store.policy import TEMPLATE, PolicyFile, read_policy
from veilmine.guarantee.budget import Budget
from veilmine.privacy.dp.ledger import Ledger

_LOCK_SECONDS = 60
_RESTORE = "Restore it from a copy."


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.key_file, self.card_file = self.path / "key.pem", self.path / "card.json"
        self.policy_file, self.log_file = self.path / "site.toml", self.path / "log.jsonl"
        self.lock = FileLock(self.path / "site.lock", timeout=_LOCK_SECONDS)
        """Across threads and processes: a site may serve and ask."""

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        if not (folder := cls(path)).card_file.is_file():
            raise InputError(f"{path} is not a site's folder. Make one with 'veilmine site init'.")
        return folder

    @classmethod
    def create(cls, path: str | os.PathLike[str], identity: Identity, listen: str) -> Self:
        folder = cls(path)
        if listen:
            host_and_port(listen)
        for file in (folder.key_file, folder.card_file, folder.policy_file):
            if file.exists():
                raise InputError(
                    f"{file} exists, and keys are never replaced here. Name a new folder, or see "
                    "'veilmine site rekey'."
                )
        try:
            folder.path.mkdir(0o700, parents=True, exist_ok=True)
            # Made now, so that the writes below put them on the disk before a run relies on them.
            for kind in ("history", "ledgers"):
                (folder.path / kind).mkdir(0o700, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {path}: {error.strerror}.") from None
        with atomic_write(folder.key_file, private=True) as key:
            key.write(identity.to_pem())
        with atomic_write(folder.policy_file, private=True) as policy:
            policy.write(TEMPLATE.format(listen=listen).encode())
        documents.write(folder.card_file, CARD, identity.card, private=False)
        return folder

    def card(self) -> Card:
        return documents.read(self.card_file, CARD, fix=_RESTORE)

    def identity(self) -> Identity:
        return self._identity_of(self.card())

    def replace_key(self, *, lost: bool) -> Card:
        """Give the site a new key and card. A call that was interrupted is finished by the next.

        The old key signs for the new one, unless it is `lost`.
        """
        pending = self.path / "card.json.next"
        with self.lock:
            with suppress(InputError):
                card = self._identity_of(documents.read(pending, CARD, fix="")).card
                pending.replace(self.card_file)
                return card
            old = self.card()
            new = Identity.generate(old.name, old.address) if lost else self.identity().successor()
            documents.write(pending, CARD, new.card, private=False)
            with atomic_write(self.key_file, private=True) as key:
                key.write(new.to_pem())
            pending.replace(self.card_file)
        return new.card

    def move(self, address: str) -> Card:
        """Put another address on the site's card."""
        with self.lock:
            card = replace(self.card(), address=address)
            documents.write(self.card_file, CARD, card, private=False)
        return card

    def _identity_of(self, card: Card) -> Identity:
        fix = f"{_RESTORE} Without one, see 'veilmine site rekey --lost'."
        if (self.path / "card.json.next").exists():
            fix = "Its replacement was interrupted: run 'veilmine site rekey' again."
        try:
            pem = self.key_file.read_bytes()
            key = load_pem_private_key(pem, None)
        except OSError as error:
            raise InputError(f"Cannot read {self.key_file}: {error.strerror}. {fix}") from None
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise InputError(f"The key {self.key_file} is damaged. {fix}") from None
        if not isinstance(key, Ed25519PrivateKey) or Identity(card, key).to_pem() != pem:
            raise InputError(
                f"The key {self.key_file} is damaged, or does not belong to {self.card_file}. {fix}"
            )
        return Identity(card, key)

    def policies(self, *, remember: bool = False) -> PolicyFile:
        """Return the policy. With `remember`, keep a copy by which to know a later cut."""
        return read_policy(self.policy_file, self.path / "site.toml.seen", remember=remember)

    def trusted(self) -> dict[str, Card]:
        fix = "Delete it, and trust the card again."
        paths = sorted((self.path / "trusted").glob("*.json"), key=lambda path: path.stem.lower())
        return {card.name: card for card in (documents.read(p, CARD, fix=fix) for p in paths)}

    def dataset_files(self) -> dict[str, Path]:
        """Return the file of each shared data set, by its name, whether or not it is damaged."""
        return {path.stem: path for path in sorted((self.path / "datasets").glob("*.json"))}

    def files(self) -> Iterator[Path | str]:
        """Yield the site's own files and the data that it shares, which no output may replace."""
        yield from (self.key_file, self.card_file, self.policy_file, self.log_file)
        yield from self.path.glob("*/*")
        for name in self.dataset_files():
            with suppress(InputError):
                yield from self.dataset(name).files

    def dataset(self, name: str) -> Dataset:
        path = self.dataset_file(name)
        fix = f"Share {name} again; until then it joins no run."
        if (dataset := documents.read(path, DATASET, fix=fix)).name != name:
            raise InputError(f"Cannot use {path}: it describes {dataset.name}. {fix}")
        return dataset

    def settled_dataset(self, name: str) -> Dataset:
        """Return a data set. One that an earlier release shared gets its kind and unit now."""
        if (dataset := self.dataset(name)).holds_rows is not None:
            return dataset
        from veilmine.federation.store.sharing import with_kind_and_unit

        with self.lock:
            charged = self.ledger_file(name).exists()
            charges = Ledger(self.ledger_file(name)).describe()["charges"] if charged else []
            units = self.policies().policy_of(name).privacy_units
            dataset = with_kind_and_unit(dataset, units, charges[0]["unit"] if charges else None)
            if self.history(name).scope:
                self.change_history(name, lambda h: h.holding(dataset.marks(), charged=charged))
            documents.write(self.dataset_file(name), DATASET, dataset)
        return dataset

    def dataset_file(self, name: str) -> Path:
        if name not in (shared := self.dataset_files()):
            raise InputError(
                f"{self.path} shares no data set {name!r:.60}, but {', '.join(shared) or 'none'}. "
                "Share it with 'veilmine site share'."
            )
        return shared[name]

    def history(self, dataset: str) -> History:
        path = self.path / "history" / f"{dataset}.json"
        return documents.read(path, HISTORY, fix=_RESTORE) if path.exists() else History.empty()

    def change_history(self, dataset: str, change: Callable[[History], History]) -> None:
        """Apply `change` to a history under the lock. It is on the disk when this returns."""
        with self.lock:
            if (changed := change(before := self.history(dataset))) != before:
                documents.write(self.place("history", f"{dataset}.json"), HISTORY, changed)

    def aliases(self, dataset: Dataset) -> list[str]:
        """Return the data set's name, and then the others under which its files have answered."""
        stems = {path.stem for path in (self.path / "history").glob("*.json")} - {dataset.name}
        marks, others = dataset.marks() if stems else set(), []
        for name in sorted(stems):
            with suppress(InputError):  # A damaged history stops only its own data set.
                shared = name in self.dataset_files() and self.dataset(name).overlaps(dataset)
                others += [name] if shared or marks & {*self.history(name).files} else []
        return [dataset.name, *others]

    def bind(self, dataset: Dataset, scope: Scope, *, exact: bool, dry: bool = False) -> None:
        """Put an answer on record, or refuse it. Under every name, files keep to one group."""
        with self.lock:
            for name in self.aliases(dataset)[1:]:
                if (bound := self.history(name).scope) and bound.group != scope.group:
                    self.history(name).answering(scope, exact=False)
            answered = self.history(dataset.name).answering(scope, exact=exact)
            if not dry:
                self.change_history(dataset.name, lambda _: answered.holding(dataset.marks()))

    def consent(self, dataset: Dataset, scope: Scope) -> None:
        """Move the data set's binding, and move its files' other names to the same group."""
        with self.lock:
            for name in self.aliases(dataset)[1:]:
                if bound := self.history(name).scope:
                    moved = replace(self.history(name), scope=Scope(scope.group, bound.data))
                    self.change_history(name, lambda _, moved=moved: moved)  # type: ignore[misc]
            self.change_history(dataset.name, lambda history: history.consenting(scope))

    def ledgers(self, dataset: Dataset) -> list[Ledger]:
        """Return the ledgers that a run on the data set must charge: those of all its names."""
        found = []
        for name in self.aliases(dataset):
            if (file := self.ledger_file(name)).exists():
                found.append(Ledger(file))
            elif self.history(name).charged:
                raise InputError(
                    f"The ledger {file} is missing, so what {name} has spent is unknown. "
                    f"{_RESTORE} Until then {dataset.name} joins no run."
                )
        return found

    def started_ledgers(self, dataset: Dataset, total: Budget) -> list[Ledger]:
        """Return the `ledgers`, among which is one of its own, unless it has ever had that."""
        with self.lock:
            found = self.ledgers(dataset)
            if not (file := self.place("ledgers", self.ledger_file(dataset.name).name)).exists():
                found.insert(0, Ledger.create(file, epsilon=total.epsilon, delta=total.delta))
            self.change_history(dataset.name, lambda h: h.holding(dataset.marks(), charged=True))
        return found

    def ledger_file(self, dataset: str) -> Path:
        return self.path / "ledgers" / f"{dataset}.ledger"

    def place(self, kind: str, name: str) -> Path:
        """Return the path for a file of that kind, and make its subfolder."""
        (self.path / kind).mkdir(0o700, exist_ok=True)
        return self.path / kind / name

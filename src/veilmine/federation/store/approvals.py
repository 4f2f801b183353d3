"""Runs that wait for the owner's yes or no, each a file in `requests/`.

A request is known by its initiator and all that it asks, so the same command finds it again.
"""

import hashlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from veilmine._runtime.documents import Format, Record
from veilmine.errors import InputError, as_written, warn
from veilmine.federation.store import documents
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import PolicyError

LIFETIME = timedelta(days=7)
"""Of a request, and again of a decision."""
MOST_WAITING = 20
"""Of one initiator."""

State = Literal["waiting", "approved", "denied"]


class HeldRequest(Record, frozen=True):
    """What a run asks and costs. `request` has all of it, with any schema or list of patterns."""

    initiator: documents.Name
    dataset: documents.Name
    asks: str
    cost: str
    request: dict[str, Any]
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    state: State = "waiting"

    @property
    def id(self) -> str:
        asked = msgspec.json.encode([self.initiator, self.dataset, self.request], order="sorted")
        return hashlib.sha256(asked).hexdigest()[:16]


REQUEST = Format(
    HeldRequest, "request", "veilmine-request", limit=1 << 25, decode=msgspec.json.decode
)


class Approvals:
    """The held requests of a site."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def all(self) -> list[HeldRequest]:
        """Return those that have not lapsed, oldest first, and warn of each damaged one."""
        held = []
        for path in (self._folder.path / "requests").glob("*.json"):
            try:
                held.append(self._read(path))
            except InputError as error:
                warn(as_written(error))
        return sorted(filter(None, held), key=lambda each: each.time)

    def hold(self, asked: HeldRequest) -> None:
        """File a request, unless it is known."""
        with self._folder.lock:
            if self.state_of(asked) is not None:
                return
            held, waiting = self.all(), (asked.initiator, "waiting")
            if sum((each.initiator, each.state) == waiting for each in held) >= MOST_WAITING:
                raise PolicyError(f"{MOST_WAITING} runs wait for its owner's approval already.")
            self._write(asked)

    def state_of(self, asked: HeldRequest) -> State | None:
        known = self._read(self._path(asked))
        return known.state if known else None

    def decide(self, id: str, state: State) -> HeldRequest:
        """Record the owner's answer to a request, and return that."""
        with self._folder.lock:
            held = {each.id: each for each in self.all()}
            if (known := held.get(str(id).strip().lower())) is None:
                raise InputError(
                    f"There is no request {id!r:.60}. 'veilmine site requests' lists them."
                )
            self._write(decided := replace(known, state=state, time=datetime.now(UTC)))
        return decided

    def use(self, asked: HeldRequest) -> None:
        """Use an approval up. It covers one run."""
        with self._folder.lock:
            if self.state_of(asked) != "approved":
                raise PolicyError(
                    "Its owner's approval has been withdrawn, or used by another run."
                )
            self._path(asked).unlink()

    def _path(self, asked: HeldRequest) -> Path:
        return self._folder.path / "requests" / f"{asked.id}.json"

    def _read(self, path: Path) -> HeldRequest | None:
        """Return the request in a file, and remove one that has lapsed."""
        if not path.exists():
            return None
        held = documents.read(path, REQUEST, fix="Delete it; the run can be asked for again.")
        if datetime.now(UTC) - held.time < LIFETIME:
            return held
        path.unlink(missing_ok=True)
        return None

    def _write(self, asked: HeldRequest) -> None:
        documents.write(self._folder.place("requests", f"{asked.id}.json"), REQUEST, asked)

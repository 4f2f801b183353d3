"""What a data set has answered, and so what it may still answer.

Two sums over different groups, or two exact ones over changed data, can be subtracted. A data set
therefore keeps to one scope, until its owner consents to another.
"""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Self

import msgspec
from msgspec.structs import replace

from veilmine._runtime.documents import Fields, Format, Record
from veilmine.federation.store.cards import Card
from veilmine.federation.store.documents import Digest, Name
from veilmine.federation.store.policy import PolicyError


class Scope(Record, frozen=True):
    """The one group and version of the data that a data set answers for, by their fingerprints."""

    group: dict[Name, Digest]
    data: Digest

    @classmethod
    def of(cls, group: Iterable[Card], data: str) -> Self:
        return cls({card.name: card.first_fingerprint for card in group}, data)


class Grid(Record, frozen=True):
    """How an exact run cut the series into letters. Its shortest window had `readings`."""

    window: int | str
    readings: Annotated[int, msgspec.Meta(ge=1)]
    word: Annotated[int, msgspec.Meta(ge=1)]
    alphabet: Annotated[int, msgspec.Meta(ge=1)]
    normalize: str
    start: tuple[int, str | None, str | None]
    """The offset, date order and time zone, each of which moves the windows."""


class History(Record, frozen=True):
    """A data set's past answers. No field has a default, lest a cut file pass for a new one."""

    scope: Scope | None
    """The scope of the first masked vector, or of the owner's latest consent."""
    strayed: bool
    """Whether a private run has had another scope since."""
    exact: bool
    """Whether a vector has ever left without noise."""
    exact_jobs: tuple[Digest, ...]
    """The digests of the exact requests. Even joining or declining tells of the data."""
    pooled_scalings: dict[Digest, tuple[float, float]]
    """The first pooled centre and scale of each request. Any other counts as another request."""
    grids: tuple[Grid, ...]
    """The words that have left without `allow_exact_counts`, since the latest consent."""
    scaling: tuple[float, float] | None
    """The one global centre and scale of those words."""
    files: tuple[str, ...]
    """The `Dataset.marks` of every file that has answered, to know it under another name."""
    charged: bool
    """Whether the data set has a ledger, which may then never be missing."""

    @classmethod
    def empty(cls) -> Self:
        return cls(None, False, False, (), {}, grids=(), scaling=None, files=(), charged=False)

    def considering(self, exact_job: str, *, most: int) -> Self:
        if exact_job in self.exact_jobs:
            return self
        if len(self.exact_jobs) >= most:
            raise PolicyError(
                f"Its policy allows {most} different exact runs on this data set, and they are "
                "used up (max_exact_runs)."
            )
        return replace(self, exact_jobs=(*self.exact_jobs, exact_job))

    def pooling(self, exact_job: str, scaling: tuple[float, float], *, most: int) -> Self:
        """Count a request anew at each further pooled scaling, which its initiator can steer."""
        if self.pooled_scalings.get(exact_job, scaling) == scaling:
            return replace(self, pooled_scalings={**self.pooled_scalings, exact_job: scaling})
        rescaled = hashlib.sha256(msgspec.json.encode([exact_job, scaling])).hexdigest()
        return self.considering(rescaled, most=most)

    def with_grids(self, grids: tuple[Grid, ...]) -> Self:
        return replace(self, grids=grids)

    def with_scaling(self, scaling: tuple[float, float]) -> Self:
        return replace(self, scaling=(scaling[0], scaling[1]))

    def answering(self, scope: Scope, *, exact: bool) -> Self:
        """Noise hides what a change of the data would show, but not a whole site's totals."""
        bound = self.scope or scope
        if not (exact or self.exact) and scope.group == bound.group:
            return replace(self, scope=bound, strayed=self.strayed or scope != bound)
        if scope != bound or self.strayed:
            raise PolicyError(
                f"{_difference(bound, scope)}, and the sums could be subtracted. This run needs "
                "its owner's consent: see 'veilmine site consent'."
            )
        return replace(self, scope=bound, exact=True)

    def holding(self, files: Iterable[str], *, charged: bool = False) -> Self:
        return replace(
            self, files=tuple(sorted({*self.files, *files})), charged=self.charged or charged
        )

    def consenting(self, scope: Scope) -> Self:
        return replace(self, scope=scope, strayed=False, grids=(), scaling=None)


def _add_grids_and_scalings(fields: Fields) -> Fields:
    """Version 1 kept only digests, so the limits on words start with the next run."""
    return fields | {"pooled_scalings": {}, "grids": [], "scaling": None}


def _add_files_and_ledger(fields: Fields) -> Fields:
    """A data set that is bound, and has never answered exactly, has paid for a private run."""
    charged = bool(fields.get("strayed") or (fields.get("scope") and not fields.get("exact")))
    return fields | {"files": [], "charged": charged}


HISTORY = Format(
    History,
    "history",
    "veilmine-history",
    version=3,
    upgrades={1: _add_grids_and_scalings, 2: _add_files_and_ledger},
    decode=msgspec.json.decode,
)


def request_digest(view: Record) -> str:
    """Return the SHA-256 by which `History.exact_jobs` knows a run: that of how it reads."""
    return hashlib.sha256(msgspec.json.encode(view, order="deterministic")).hexdigest()


def _difference(bound: Scope, scope: Scope) -> str:
    if bound.group.keys() != scope.group.keys():
        # Who else it works with is not for this group to know.
        return "Its data set has answered for another group"
    if bound.group != scope.group:
        return "Its data set has answered for another group, in which a site had another key"
    if bound.data != scope.data:
        return "Its data has changed since it answered"
    return "Its data set has answered private runs for another group or on other data"

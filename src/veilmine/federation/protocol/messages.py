"""The protocol's messages, as typed and bounded records."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from veilmine._runtime.documents import Record
from veilmine.errors import RefusedError
from veilmine.federation import MAX_TIMEOUT, MIN_TIMEOUT
from veilmine.federation.store.account import Noise
from veilmine.federation.store.documents import Digest, Label, Name
from veilmine.federation.store.policy import MAX_SITES

T = TypeVar("T")

MAX_REASON = 1000

WireCount = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Colluders = Annotated[int, Meta(ge=1, le=MAX_SITES)]
Reason = Annotated[str, Meta(max_length=MAX_REASON)]


class ProtocolError(RefusedError):
    """A peer sent something that it may not. The text completes "... sent"."""


class _Tagged(Record, frozen=True, tag_field="kind", tag=str.lower):
    """A message, or a part of one, that its `kind` tells apart on the wire."""


class Plain(Record, frozen=True):
    """A view or a query on the wire: the name of its class, and its fields."""

    name: Label
    fields: dict[str, Any]


class RunRequest(Record, frozen=True):
    """A run of a `kind` on a kind of `data`. It may read the `columns`, at first by the `view`.

    The `options` are those of its spec, for the log and for an owner who is asked to approve.
    """

    kind: Name
    data: Literal["table", "baskets", "series", "events"]
    options: dict[str, Any]
    columns: tuple[Label, ...]
    view: Plain
    noise: Noise | None


class Propose(_Tagged, frozen=True):
    run: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
    dataset: Name
    variable: Label
    unit: Label | None
    job: RunRequest
    invited: Annotated[int, Meta(ge=1, le=MAX_SITES)]
    timeout: Annotated[float, Meta(ge=MIN_TIMEOUT, le=MAX_TIMEOUT)]
    shared_noise: bool = False


class Join(_Tagged, frozen=True):
    holds_data: bool
    interval: Label | None
    colluders: Colluders | None = None
    """Under shared noise, how many this site's policy wants it to withstand."""


class Seat(Record, frozen=True):
    name: Name
    fingerprint: Digest


class Roster(_Tagged, frozen=True):
    """The group in the order of the ring, the initiator first."""

    seats: Annotated[tuple[Seat, ...], Meta(min_length=1, max_length=MAX_SITES)]
    interval: Label | None


class Offer(_Tagged, frozen=True):
    """A fresh X25519 key. It is signed, with the terms, since the initiator passes it on."""

    key: Annotated[bytes, Meta(min_length=32, max_length=32)]
    holds_data: bool
    signature: Annotated[bytes, Meta(min_length=64, max_length=64)]
    colluders: Colluders | None = None
    """As in `Join`. Every site needs every other's, so it is signed too."""


class Start(_Tagged, frozen=True):
    offers: Annotated[tuple[Offer, ...], Meta(max_length=MAX_SITES)]


class Link(_Tagged, frozen=True):
    """Opens the connection to the next site of the ring."""

    terms: Digest


class Ready(_Tagged, frozen=True):
    """A member's confirmation of a step."""


class Question(Record, frozen=True):
    """A query of the units that the `views` make, with its shares of a private run's budget."""

    views: tuple[Plain | None, ...]
    """None stands for the one in that place of the last question, as a view can be long."""
    query: Plain
    share: float
    delta_share: float | None = None


class Ask(_Tagged, frozen=True):
    round: WireCount
    question: Question


class Vector(_Tagged, frozen=True):
    """A round's partial sum on its way round the ring. The payload is the masked words."""

    round: WireCount


class Select(_Tagged, frozen=True):
    """Asks for the keys that pass a threshold at the site."""

    question: Question


class Keys(_Tagged, frozen=True):
    """The answer to `Select`. The payload is a list of texts, in JSON."""


class Finish(_Tagged, frozen=True):
    """The end of a run. The payload is the file of its result."""


class Ping(_Tagged, frozen=True):
    """Asks whether a member is still there."""


class Pong(_Tagged, frozen=True):
    """The answer to a ping. `passed` is the last round whose vector the site has sent on."""

    passed: WireCount
    busy: bool


class Decline(_Tagged, frozen=True):
    """From a member, a refusal; from the initiator, the end of the run for its receiver."""

    reason: Reason

    @classmethod
    def of(cls, reason: object) -> "Decline":
        return cls(str(reason)[:MAX_REASON].encode(errors="replace").decode())


Message = (Propose | Join | Roster | Offer | Start | Link | Ready | Ask | Vector) | (
    Select | Keys | Finish | Ping | Pong | Decline
)


def decoded(payload: bytes | memoryview, kind: type[T]) -> T:
    """Return a payload of JSON."""
    try:
        return msgspec.json.decode(payload, type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise ProtocolError("a payload that does not fit its kind") from None


def kind_of(message: _Tagged) -> str:
    return str(message.__struct_config__.tag)


def out_of_turn(message: _Tagged) -> ProtocolError:
    return ProtocolError(f"a message out of turn ({kind_of(message)})")

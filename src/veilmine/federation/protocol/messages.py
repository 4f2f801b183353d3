"""The protocol's messages, as typed and bounded records."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from veilmine._runtime.documents import Record
from veilmine.density.learn.plan import MAX_FEATURES
from veilmine.density.learn.split import MAX_PREDICTORS, MAX_SLOTS
from veilmine.errors import RefusedError
from veilmine.federation.store.documents import Digest, Label, Name
from veilmine.federation.store.policy import MAX_SITES

MAX_REASON = 1000
MIN_TIMEOUT, MAX_TIMEOUT = 0.1, 3600.0

WireCount = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Index = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Colluders = Annotated[int, Meta(ge=1, le=MAX_SITES)]
Reason = Annotated[str, Meta(max_length=MAX_REASON)]


class ProtocolError(RefusedError):
    """A peer sent something that it may not. The text completes "... sent"."""


class _Tagged(Record, frozen=True, tag_field="kind", tag=str.lower):
    """A message, or a part of one, that its `kind` tells apart on the wire."""


class Noise(Record, frozen=True):
    epsilon: float
    delta: float
    unit: Label


class ColumnChoice(Record, frozen=True):
    """How a table becomes series, for the sites whose owners have not said."""

    value: Label | tuple[Label, ...] | None = None
    time: Label | tuple[Label, ...] | bool | None = None
    series_id: Label | None = None
    date_order: Label | None = None
    timezone: Label | None = None


class MotifRequest(_Tagged, frozen=True, tag="motifs"):
    parameters: dict[str, Any]
    columns: ColumnChoice
    noise: Noise | None


class TableRequest(_Tagged, frozen=True, tag="learn", omit_defaults=True):
    schema: dict[str, Any]
    bins: int
    cuts: bool | None = None
    """The schema has cuts or text values. A site too old to apply them refuses this key."""


class ReleaseRequest(_Tagged, frozen=True, tag="release"):
    schema: dict[str, Any]
    bins: int | Literal["auto"]
    baskets: bool
    max_rows: Index
    noise: Noise


class ConfirmRequest(_Tagged, frozen=True, tag="confirm"):
    patterns: dict[str, Any]
    schema: dict[str, Any] | None
    baskets: bool
    significant: bool
    max_rows: Index
    noise: Noise | None


class ShapeRequest(_Tagged, frozen=True, tag="shapes"):
    parameters: dict[str, Any]
    columns: ColumnChoice
    variables: Annotated[int, Meta(ge=1, le=256)]
    noise: Noise | None


JobRequest = MotifRequest | TableRequest | ReleaseRequest | ConfirmRequest | ShapeRequest


class Propose(_Tagged, frozen=True, omit_defaults=True):
    run: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
    dataset: Name
    variable: Label
    unit: Label | None
    job: JobRequest
    invited: Annotated[int, Meta(ge=1, le=MAX_SITES)]
    timeout: Annotated[float, Meta(ge=MIN_TIMEOUT, le=MAX_TIMEOUT)]
    shared_noise: bool = False


class Join(_Tagged, frozen=True, omit_defaults=True):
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


class Offer(_Tagged, frozen=True, omit_defaults=True):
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


class Scale(_Tagged, frozen=True):
    """The pooled mean and deviation, for each site to check its privacy level against."""

    center: Annotated[float, Meta(ge=-1e151, le=1e151)]
    scale: Annotated[float, Meta(ge=0, le=1e151)]


class MomentsQuestion(_Tagged, frozen=True, tag="moments"):
    """Asks for the count, sum and sum of squares of the readings."""


class WordsQuestion(_Tagged, frozen=True, tag="words"):
    """Asks for the count of every possible SAX word."""


class TotalsQuestion(_Tagged, frozen=True, tag="totals"):
    """Asks for the count of every code of every column."""


class PairsQuestion(_Tagged, frozen=True, tag="pairs"):
    features: Annotated[tuple[Index, ...], Meta(min_length=1, max_length=MAX_FEATURES)]


class Slotting(Record, frozen=True, array_like=True):
    column: Index
    codes: Annotated[tuple[Index, ...], Meta(min_length=1, max_length=MAX_SLOTS)]
    rest: bool


class TreeStep(Record, frozen=True):
    """One tree's question. The first has its `plan`: the predictors, and last the target."""

    tree: Index
    plan: Annotated[tuple[Slotting, ...], Meta(max_length=MAX_PREDICTORS + 1)]
    leaves: bool
    splits: tuple[tuple[Index, Index, Index, Index], ...]


class TreesQuestion(_Tagged, frozen=True, tag="trees"):
    steps: Annotated[tuple[TreeStep, ...], Meta(min_length=1)]


class PlainQuery(Record, frozen=True):
    """A `SumQuery` by the name of its type. The job checks the fields."""

    name: Label
    fields: dict[str, Any]


class NoisyQuestion(_Tagged, frozen=True, tag="noisy"):
    """Asks for a query's sum, with the noise that this share of the run's budget pays for."""

    query: PlainQuery
    share: float


class ExactQuestion(_Tagged, frozen=True, tag="exact"):
    """Asks for a query's sum without noise."""

    query: PlainQuery


class SortingQuestion(_Tagged, frozen=True, tag="sorting"):
    """Asks how many windows of `size` readings have each of these shapes, and for their total."""

    centres: tuple[tuple[int, ...], ...]
    size: Index


SumQuestion = (
    MomentsQuestion
    | WordsQuestion
    | TotalsQuestion
    | PairsQuestion
    | TreesQuestion
    | NoisyQuestion
    | ExactQuestion
    | SortingQuestion
)


class Ask(_Tagged, frozen=True):
    round: WireCount
    question: SumQuestion


class Vector(_Tagged, frozen=True):
    """A round's partial sum on its way round the ring. The payload is the masked words."""

    round: WireCount


class SharedPattern(Record, frozen=True):
    word: Annotated[str, Meta(pattern=r"\A[a-z]{1,63}\Z")]
    density: float
    count: WireCount


class MotifResult(_Tagged, frozen=True, tag="patterns"):
    windows: WireCount
    patterns: tuple[SharedPattern, ...]
    why_fewer: Reason | None


class TableResult(_Tagged, frozen=True, tag="model"):
    """The end of a table run. The payload is the model file."""


class ConfirmResult(_Tagged, frozen=True, tag="confirmed"):
    """The end of a confirm run. The payload is the pooled sum."""


class ShapeResult(_Tagged, frozen=True, tag="forms"):
    """The end of a shapes run. The payload is JSON: the noisy shapes, or the exact counts."""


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


JobResult = MotifResult | TableResult | ConfirmResult | ShapeResult
Message = (
    Propose | Join | Roster | Offer | Start | Link | Ready | Scale | Ask | Vector | JobResult
) | (Ping | Pong | Decline)


def kind_of(message: _Tagged) -> str:
    return str(message.__struct_config__.tag)


def out_of_turn(message: _Tagged) -> ProtocolError:
    return ProtocolError(f"a message out of turn ({kind_of(message)})")

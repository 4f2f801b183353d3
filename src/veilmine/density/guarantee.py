"""The privacy guarantee that a release states and that every result made from it carries.

A guarantee is a plain dict, as in the model file and in JSON. A file from a later version may hold
further keys, which are kept, or another `kind`, of which only the keys of `Statement` are known.
"""

from typing import Literal, NotRequired, TypeAlias, TypedDict

import msgspec

from veilmine.errors import InputError


class Statement(TypedDict):
    """What every kind of guarantee says in plain words."""

    summary: str
    not_covered: NotRequired[list[str]]


class TCloseness(Statement):
    """t-closeness of the `sensitive` columns; with an `order`, by the earth mover's distance."""

    kind: Literal["t-closeness"]
    t: float
    sensitive: list[str]
    order: list[str] | None
    min_group: int


class DifferentialPrivacy(Statement):
    """(epsilon, delta)-differential privacy for one `unit`, accounted as `rho`-zCDP."""

    kind: Literal["differential-privacy"]
    epsilon: float
    delta: float
    rho: float
    unit: str
    max_rows: NotRequired[int]
    max_items: NotRequired[int]
    row_weight: NotRequired[str]
    max_weight: NotRequired[float]
    min_support: NotRequired[float]
    support_error: NotRequired[float]
    target: NotRequired[str]
    target_error: NotRequired[float]
    count_error: NotRequired[float]
    count_floor: NotRequired[int]
    noise: NotRequired[str]
    max_colluders: NotRequired[int]


class Derived(Statement):
    """Post-processing: computed from nothing but a release whose guarantee is `source`."""

    kind: Literal["derived"]
    source: "Guarantee"


Guarantee: TypeAlias = TCloseness | DifferentialPrivacy | Derived

_KINDS = {"t-closeness": TCloseness, "differential-privacy": DifferentialPrivacy}


def derive_guarantee(source: Guarantee) -> Derived:
    """The guarantee of something computed from a release alone."""
    summary = "Computed from a release alone, so it tells nothing that the release does not."
    summary += f" That release: {source['summary']}"
    return Derived(kind="derived", summary=summary, source=source)


def root_guarantee(stated: Guarantee) -> TCloseness | DifferentialPrivacy:
    """The guarantee at the start of a chain of derived ones, checked against its type."""
    try:
        while stated["kind"] == "derived":
            stated = stated["source"]
        msgspec.convert(stated, _KINDS.get(stated["kind"], Statement))
    except (msgspec.ValidationError, KeyError, TypeError):
        raise InputError(
            "The release's statement of its guarantee is damaged. Make it again."
        ) from None
    return stated

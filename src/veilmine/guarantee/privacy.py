"""`Privacy`: what protects a release or a result. It words its own guarantee.

Files and users see it as the `guarantee` dict of `to_dict`, whose sentences nothing reads back.
"""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta

from veilmine.guarantee.provenance import Amount, Chance, Run, Unit, UnitName

Guarantee: TypeAlias = dict[str, Any]
"""A `Privacy` as plain values: its `kind`, its `summary` and the kind's own keys."""

# Beyond these, the guarantee rules out next to nothing.
MAX_EPSILON, MAX_DELTA = 20, 1e-5
_EXACT_LIST = "The list of patterns and its earlier figures."

_Bound = Annotated[int, Meta(ge=0, le=2**62)]
_NOISE_AT_SITES = "That a site shares this data set, and its unit, are public."


@dataclass(frozen=True, kw_only=True)
class Closeness:
    """t-closeness of the `sensitive` columns; with an `order`, by the earth mover's distance."""

    t: Annotated[float, Meta(ge=0, le=1)]
    sensitive: Annotated[tuple[str, ...], Meta(min_length=1)]
    order: tuple[str, ...] | None
    min_group: _Bound


@dataclass(frozen=True, kw_only=True)
class Privacy:
    """Differential privacy for one `unit`, or else `closeness`, with all that it rests on.

    `Spending.privacy` makes one, `dataclasses.replace` adds what a run knows, and
    `privacy.dp.composition` joins several.

    Attributes:
        epsilon: With `delta` and `rho`, the cost of all the `runs` together.
        runs: The private runs whose noisy answers went in, the latest last.
        exact: What went in without noise, and so is not protected.
        caveats: What a reader must know. They are shown wherever the guarantee is.
        not_covered: What is taken as public.
        remarks: How to read the figures, where no other attribute says it.
        derived: Whether this was computed from a release alone.
        quoted: The summary of a file that is older than provenance.
        baskets: Whether `max_rows`, the most that a person weighs, counts baskets.
        noise: For a run across sites, whether each added the full noise or a share of it.
    """

    closeness: Closeness | None = None
    epsilon: Annotated[float, Meta(gt=0)] = math.inf
    delta: Chance = 0.0
    rho: Amount = 0.0
    unit: UnitName = "row"
    column: str | None = None
    runs: tuple[Run, ...] = ()
    exact: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    not_covered: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    derived: bool = False
    quoted: str | None = None

    baskets: bool = False
    max_rows: _Bound | None = None
    max_items: _Bound | None = None
    row_weight: str | None = None
    max_weight: Amount | None = None
    min_support: Amount | None = None
    support_error: Amount | None = None
    target: str | None = None
    target_error: Amount | None = None
    count_error: Amount | None = None
    count_floor: _Bound | None = None
    noise: Literal["full", "shared"] | None = None
    max_colluders: _Bound | None = None

    @property
    def noisy(self) -> bool:
        """Whether this is differential privacy."""
        return self.closeness is None

    @property
    def meaningful(self) -> bool:
        """Whether epsilon and delta are small enough to promise anything."""
        return not self.noisy or (self.epsilon <= MAX_EPSILON and self.delta <= MAX_DELTA)

    @property
    def kind(self) -> str:
        own = "differential-privacy" if self.noisy else "t-closeness"
        return "derived" if self.derived else own

    @property
    def summary(self) -> str:
        """The guarantee in plain words."""
        return self.wording()

    def wording(
        self,
        share: Callable[[float], str] = "{:.2g}".format,
        difference: Callable[[float], str] = "{:.2g}".format,
    ) -> str:
        """The summary, with a support and a difference of supports written by these functions."""
        origin = (
            "Computed from a release alone, so it tells nothing that the release does not. "
            "That release: "
        ) * self.derived
        if self.quoted is not None and self.meaningful:
            return origin + self.quoted
        said = [
            *self._protection(),
            *self.caveats,
            *self._sites(),
            *self._weighing(),
            *self.remarks,
        ]
        if self.min_support is not None:
            said.append(f"Itemsets were measured down to a support of {share(self.min_support)}.")
        if self.target is not None:
            said.append(f"Most of the budget went to what goes with {self.target}.")
        if self.support_error is not None:
            whose = " with it" if self.target_error else ""
            error = difference(self.target_error or self.support_error)
            said.append(
                f"A small support{whose} may be off by about {error} and a large one by more; "
                "each figure's interval gives its whole error."
            )
        return origin + " ".join(said)

    @property
    def promise(self) -> str:
        """The first sentence of differential privacy: its level and its unit."""
        level = f"epsilon {self.epsilon:g}, delta {self.delta:g}, for one {self.unit}"
        if self.meaningful:
            return f"Differentially private at {level}."
        return f"The protection is not meaningful at {level}: treat this as the data itself."

    def _protection(self) -> list[str]:
        if close := self.closeness:
            measure = "total variation" if close.order is None else "earth mover's distance"
            return [
                f"t-close at t = {close.t:g} ({measure}) for {', '.join(close.sensitive)}. This "
                "does not hide who is in the data, nor hold across several releases."
            ]
        said = [self.promise]
        if len(self.runs) > 1:
            said.append(
                f"That is the whole cost of the {len(self.runs)} private runs behind it, the "
                f"latest at epsilon {self.runs[-1].epsilon:g}."
            )
        if any(run.unit != self.unit for run in self.runs):
            said.append("They protect different units, so only the smallest is protected.")
        return said + [f"Not protected: {each[:1].lower()}{each[1:]}" for each in self.exact]

    def _sites(self) -> list[str]:
        if self.noise is None:
            return []
        whom = "person" if self.unit == "person" else f"person or {self.unit}"
        several = f"A {whom} known to several sites is protected less"
        if self.noise == "full":
            return [
                "Each site added the full noise, so this holds however many collude.",
                f"{several}: the costs at those sites add up.",
            ]
        who = (
            "no two sites pool what they know"
            if self.max_colluders == 1
            else f"at most {self.max_colluders} sites collude, the initiator included"
        )
        return [
            f"The sites shared the noise, so this holds only if {who}, and every other site added "
            "its part and keeps it secret.",
            f"{several}: at k sites, epsilon is about k times as large.",
        ]

    @property
    def counts_people(self) -> bool:
        """Whether each person counts as one row, so that a number of rows is one of people."""
        return self.max_rows == 1 and self.counted.name == "person"

    def _weighing(self) -> list[str]:
        said, rows = [], "baskets" if self.baskets else "rows"
        if self.max_rows is not None and self.counted.name == "person":
            said.append(
                f"Supports are shares of people, each spread evenly over their {rows}."
                if self.max_rows == 1
                else f"Supports are shares of {rows}, but all {rows} of one person count as "
                f"{self.max_rows} at most."
            )
        if self.max_weight is not None:
            said.append(
                f"Figures are weighted by {self.row_weight}, capped at {self.max_weight:g}; the "
                f"number of rows is their total weight over {self.max_weight:g}."
            )
        return said

    @property
    def protects(self) -> Unit:
        return Unit(self.unit, self.column)

    @property
    def counted(self) -> Unit:
        """The unit that the figures are bounded by. An earlier run may `protect` a smaller one."""
        return self.runs[-1].protects

    @property
    def left_open(self) -> list[str]:
        """All that the guarantee does not cover."""
        sites = [_NOISE_AT_SITES] * bool(self.noise)
        return [*dict.fromkeys([*self.not_covered, *sites, *self.exact])]

    def to_dict(self) -> Guarantee:
        """The `guarantee` of files and of the library."""
        head: Guarantee = {"kind": self.kind, "summary": self.summary}
        if self.derived:
            return {**head, "source": replace(self, derived=False).to_dict()}
        given = {
            each.name: value
            for each in fields(self)
            if (value := getattr(self, each.name)) != each.default and each.name != "quoted"
        }
        stated = msgspec.json.decode(msgspec.json.encode(given))
        provenance = {key: stated.pop(key, []) for key in ("runs", "exact")}
        head |= stated.pop("closeness", {"unit": self.unit}) | stated
        if self.left_open:
            head["not_covered"] = self.left_open
        return head if self.quoted is not None else {**head, "provenance": provenance}

    @classmethod
    def of(cls, stated: Mapping[str, Any] | None) -> "Privacy | None":
        """The value of a `guarantee`, if there is one."""
        return None if stated is None else cls.from_dict(stated)

    @classmethod
    def from_dict(cls, stated: Mapping[str, Any]) -> "Privacy":
        """The value of a stored `guarantee`, or a `ValueError` that says what is wrong with it."""
        try:
            return cls._checked(stated)
        except KeyError as error:
            raise ValueError(f"its guarantee lacks `{error.args[0]}`") from None
        except (ValueError, TypeError, IndexError, RecursionError, msgspec.MsgspecError) as error:
            raise ValueError(f"its guarantee is not valid: {error}") from None

    @classmethod
    def _checked(cls, stated: Mapping[str, Any]) -> "Privacy":
        if stated["kind"] == "derived":
            return replace(cls._checked(stated["source"]), derived=True)
        given = {**stated, "closeness": stated if stated["kind"] == "t-closeness" else None}
        if stated["kind"] not in ("t-closeness", "differential-privacy"):
            raise ValueError("it is of no known kind")
        provenance = stated["provenance"] if "provenance" in stated else _provenance_of(stated)
        found = msgspec.convert(given | provenance, cls)
        if found.noisy:
            above = [e.epsilon <= found.epsilon and 0 < e.delta <= found.delta for e in found.runs]
            if not (above and all(above) and found.epsilon < math.inf):
                raise ValueError("its epsilon and delta are not those of its runs")
            if found.unit not in ("row", "window") and found.unit not in [
                run.unit for run in found.runs
            ]:
                raise ValueError("its unit is not that of its runs")
        found.summary.encode()  # JSON can spell half of a character.
        taken = (_NOISE_AT_SITES, *found.exact)
        return replace(found, not_covered=tuple(e for e in found.not_covered if e not in taken))


def _provenance_of(stated: Mapping[str, Any]) -> dict[str, Any]:
    """That of a guarantee from before provenance was kept: one run, known by what it states."""
    if stated["kind"] == "t-closeness":
        return {"quoted": stated["summary"]}
    run = {key: stated[key] for key in ("unit", "epsilon", "delta", "rho")}
    name = hashlib.sha256(repr((run, stated.get("support_error"))).encode()).hexdigest()[:16]
    delta = msgspec.convert(stated["delta"], Chance)
    return {
        "quoted": stated["summary"],
        "runs": [{**run, "id": name, "purpose": "learn", "threshold_delta": delta / 10}],
        "exact": [_EXACT_LIST] * (_EXACT_LIST in stated.get("not_covered", ())),
    }


def guarantee_of(privacy: Privacy | None) -> Guarantee | None:
    """The `guarantee` that users and files get: None where nothing protects the figures."""
    return None if privacy is None else privacy.to_dict()

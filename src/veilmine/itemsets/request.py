"""The options for mining itemsets and rules, checked before any data is read. No heavy imports."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar, get_args

from veilmine.checks import choice, real_number, whole_number
from veilmine.errors import InputError, as_written

T = TypeVar("T")
Method = Literal["ison", "poet", "apriori", "moment"]
Kind = Literal["all", "closed", "maximal"]
Order = Literal["lift", "confidence", "support"]
METHODS: tuple[Method, ...] = get_args(Method)
EXACT_METHODS = ("apriori", "moment")
KINDS, ORDERS = get_args(Kind), get_args(Order)

DEFAULT_CONFIDENCE = 0.8
DEFAULT_DRAWS = 100_000
DEFAULT_TOLERANCE = 0.01
DEFAULT_WINDOW = 10_000
MAX_DRAWS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `frequent_itemsets` that say what to find, and how."""

    min_support: float | None = None
    min_count: int | None = None
    top: int | None = None
    max_len: int | None = None
    with_items: Sequence[str] = ()
    kind: str = "all"
    target: str | None = None
    given: Any = ()
    ranges: bool = False
    method: str = "ison"
    automatic: bool = False
    """No method was named, so data is counted where it can be; see `counting`."""
    weighted: bool = False
    """Whether the counts are of row weights, which are rounded."""
    shortened: bool = False
    """`max_len` was chosen along with the support, not given."""
    window: int | None = None
    draws: int | None = None
    tolerance: float | None = None
    seed: int = 0
    intervals: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", choice("`--method`", self.method, METHODS))
        object.__setattr__(self, "kind", choice("`--kind`", self.kind, KINDS))
        wanted = [self.with_items] if isinstance(self.with_items, str) else self.with_items or ()
        object.__setattr__(self, "with_items", tuple(map(str, wanted)))
        if self.target is not None:
            object.__setattr__(self, "target", str(self.target))
        if self.min_support is not None:
            check_support(self.min_support)
            if self.min_count is not None:
                raise InputError("`--min-support` and `--min-count` say the same thing. Give one.")
        for name in ("min_count", "top", "max_len", "window", "draws", "seed"):
            if (value := getattr(self, name)) is not None:
                most = MAX_DRAWS if name == "draws" else 10**15
                whole_number(f"`--{name.replace('_', '-')}`", value, int(name != "seed"), most)
        if self.tolerance is not None:
            real_number("`--tolerance`", self.tolerance, 0, 0.5)
        self._check_method()

    def _check_method(self) -> None:
        if self.window is not None and self.method != "moment":
            raise InputError(
                "`--window` is for `--method moment`. Add that, or leave `--window` out."
            )
        if self.draws is not None and self.method != "poet":
            raise InputError("`--draws` is for `--method poet`. Add that, or leave `--draws` out.")
        if self.method == "poet" and self.kind != "all":
            raise InputError(
                f"POEt cannot tell which itemsets are {self.kind}. Use `--method ison`."
            )
        if self.method == "moment" and (self.ranges or self.tolerance):
            option = "`--ranges`" if self.ranges else "`--tolerance`"
            raise InputError(f"Moment does not take {option}. Use `--method apriori`.")

    def check_correlation(self) -> None:
        """For itemsets, where a target needs counts that are below the threshold."""
        if self.target is not None and self.method == "moment":
            raise InputError("Moment cannot rank itemsets by `--target`. Use `--method apriori`.")

    def counting(self) -> "Request":
        """The request for rows that are at hand."""
        return replace(self, method="apriori") if self.automatic else self

    def narrowing(self, *, for_rules: bool) -> str:
        """Advice on how to cut a search for itemsets, with no option that is already in use."""
        cuts_by_top = self.kind == "all" and self.method != "poet" and not for_rules
        kinds = {"all": "closed|maximal", "closed": "maximal"}.get(self.kind)
        return self.advice(
            {
                "`--max-len N`": self.max_len is None,
                "`--top K`": cuts_by_top and self.top is None,
                "`--with ITEM`": not self.with_items,
                f"`--kind {kinds}`": kinds is not None and self.method != "poet",
            }
        )

    def advice(self, unused: Mapping[str, bool], threshold: str = "") -> str:
        """To raise the support or another `threshold`, or to add one of the `unused` options."""
        raised = "`--min-support`" if self.min_count is None else "`--min-count`"
        raised += f" or {threshold}" * bool(threshold)
        options = [option for option, free in unused.items() if free]
        listed = " or ".join(filter(None, [", ".join(options[:-1]), *options[-1:]]))
        return f"Raise {raised}{f', or ask for fewer with {listed}' * bool(options)}."

    @property
    def exact(self) -> bool:
        return self.method in EXACT_METHODS

    @property
    def slack(self) -> float:
        """The share by which a value may fall short of a threshold, since both are rounded."""
        return (1e-9 if self.weighted else 1e-13) if self.exact else 1e-6

    @property
    def equal_within(self) -> float:
        """The share of a support, or a confidence, by which two may differ and count as equal."""
        if self.tolerance is not None:
            return self.tolerance
        return 0.0 if self.exact else DEFAULT_TOLERANCE


@dataclass(frozen=True, kw_only=True)
class RuleRequest:
    """The options of `association_rules` that say which rules to keep."""

    min_confidence: float | None = None
    min_lift: float | None = None
    prune: bool = False
    significant: bool = False
    top: int | None = None
    sort_by: str = "lift"

    def __post_init__(self) -> None:
        if self.min_confidence is not None:
            real_number("`--min-confidence`", self.min_confidence, 0, 1)
        if self.min_lift is not None:
            real_number("`--min-lift`", self.min_lift, 0, math.inf)
        if self.top is not None:
            whole_number("`--top`", self.top, 1, 10**15)
        object.__setattr__(self, "sort_by", choice("`--sort-by`", self.sort_by, ORDERS))

    @property
    def confidence(self) -> float:
        """The threshold in force: a lift given alone is the only one."""
        if self.min_confidence is not None:
            return self.min_confidence
        return DEFAULT_CONFIDENCE if self.min_lift is None else 0.0


def take_options(kind: type[T], options: dict[str, Any]) -> T:
    """A `Request` or `RuleRequest` of its own options, which are removed from `options`."""
    return kind(**{name: options.pop(name) for name in kind.__annotations__ if name in options})


def take_request(options: dict[str, Any]) -> Request:
    """`take_options` for a `Request`, whose method is automatic if it is absent or None."""
    if options.get("method") is None:
        options.update(method="ison", automatic=True)
    return take_options(Request, options)


def check_support(support: Any) -> None:
    """Refuse a support that is not a share, and say how to write a percentage or a count."""
    try:
        real_number("`--min-support`", support, 0, 1, above=True)
    except InputError as error:
        advice = "For 5% of the rows write 0.05; for a number of them use `--min-count`."
        raise InputError(f"{as_written(error)} {advice}") from None

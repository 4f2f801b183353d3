"""What is asked of a miner, checked before any data is read. This module loads no heavy package."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from veilmine.errors import InputError

METHODS = ("ison", "poet", "apriori", "moment")
EXACT_METHODS = ("apriori", "moment")
KINDS = ("all", "closed", "maximal")
ORDERS = ("lift", "confidence", "support")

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
    window: int | None = None
    draws: int | None = None
    tolerance: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", choice("--method", self.method, METHODS))
        object.__setattr__(self, "kind", choice("--kind", self.kind, KINDS))
        wanted = [self.with_items] if isinstance(self.with_items, str) else self.with_items or ()
        object.__setattr__(self, "with_items", tuple(map(str, wanted)))
        if self.target is not None:
            object.__setattr__(self, "target", str(self.target))
        if self.min_support is not None:
            check_support(self.min_support)
            if self.min_count is not None:
                raise InputError("--min-support and --min-count say the same thing. Give one.")
        for name in ("min_count", "top", "max_len", "window"):
            check_whole(f"--{name.replace('_', '-')}", getattr(self, name))
        check_whole("--draws", self.draws, most=MAX_DRAWS)
        check_whole("--seed", self.seed, least=0)
        check_number("--tolerance", self.tolerance, 0.5)
        self._check_method()

    def _check_method(self) -> None:
        if self.window is not None and self.method != "moment":
            raise InputError("--window is for --method moment. Add that, or leave --window out.")
        if self.draws is not None and self.method != "poet":
            raise InputError("--draws is for --method poet. Add that, or leave --draws out.")
        if self.method == "poet" and self.kind != "all":
            raise InputError(f"POEt cannot tell which itemsets are {self.kind}. Use --method ison.")
        if self.method == "moment" and (self.ranges or self.tolerance):
            option = "--ranges" if self.ranges else "--tolerance"
            raise InputError(f"Moment does not take {option}. Use --method apriori.")

    def check_correlation(self) -> None:
        """For itemsets, where a target needs counts that are below the threshold."""
        if self.target is not None and self.method == "moment":
            raise InputError("Moment cannot rank itemsets by --target. Use --method apriori.")

    @property
    def exact(self) -> bool:
        return self.method in EXACT_METHODS

    @property
    def slack(self) -> float:
        """The share by which a value may fall short of a threshold, since both are rounded."""
        return 1e-13 if self.exact else 1e-6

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
    top: int | None = None
    sort_by: str = "lift"

    def __post_init__(self) -> None:
        check_number("--min-confidence", self.min_confidence, 1)
        check_number("--min-lift", self.min_lift, math.inf)
        check_whole("--top", self.top)
        object.__setattr__(self, "sort_by", choice("--sort-by", self.sort_by, ORDERS))

    @property
    def confidence(self) -> float:
        """The threshold in force: a lift given alone is the only one."""
        if self.min_confidence is not None:
            return self.min_confidence
        return DEFAULT_CONFIDENCE if self.min_lift is None else 0.0


def choice(option: str, given: str, known: Sequence[str]) -> str:
    if str(given).lower() not in known:
        raise InputError(f"Unknown {option} {given!r}. Choose from {', '.join(known)}.")
    return given.lower()


def check_support(support: Any) -> None:
    if not (isinstance(support, Real) and 0 < float(support) <= 1):
        shown = f"{float(support):g}" if isinstance(support, Real) else repr(support)
        raise InputError(
            f"--min-support is a share of the rows, above 0 and at most 1, not {shown}. "
            "For 5% write 0.05; for a number of rows use --min-count."
        )


def check_whole(option: str, value: Any, *, least: int = 1, most: int = 10**15) -> None:
    if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(
            f"{option} must be a whole number from {least:,}"
            f"{f' to {most:,}' if most < 10**15 else ''}, not {value!r}."
        )


def check_number(option: str, value: Any, most: float) -> None:
    if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= most):
        reach = f"from 0 to {most:g}" if math.isfinite(most) else "of 0 or more"
        raise InputError(f"{option} must be a number {reach}, not {value!r}.")

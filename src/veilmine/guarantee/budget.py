"""Privacy budgets: stated as (epsilon, delta), and accounted in zCDP by OpenDP.

Importing this module loads no heavy package.
"""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from functools import cache, lru_cache
from numbers import Real
from typing import Any

from veilmine.errors import InputError, import_extra
from veilmine.guarantee.privacy import MAX_DELTA

DEFAULT_DELTA = 1e-9
MIN_EPSILON = 1e-6
MIN_DELTA = 1e-100

# Every budget sets this part of its delta aside for thresholds, used or not. The two limits of a
# ledger are then fixed in advance, which composing adaptively chosen runs requires.
_THRESHOLD_SHARE = 0.1
# OpenDP's conversion overflows not far above. A larger budget is not spent in full.
_MAX_RHO = 1e4


@cache
def opendp() -> Any:
    """The OpenDP package. Its prelude is left alone: that imports scikit-learn if it can."""
    for part in ("combinators", "domains", "measurements", "measures", "metrics"):
        import_extra(f"opendp.{part}", "Differential privacy", "dp")
    opendp = sys.modules["opendp"]
    opendp.mod.enable_features("contrib")
    return opendp


@dataclass(frozen=True)
class Cost:
    """`rho`-zCDP, except with probability `delta`. Costs add up."""

    rho: float = 0.0
    delta: float = 0.0

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        listed = list(costs)
        return cls(math.fsum(c.rho for c in listed), math.fsum(c.delta for c in listed))

    def within(self, limit: "Cost") -> bool:
        """The allowance for rounding is far less than what `Spending` leaves unspent."""
        return self.rho <= limit.rho * (1 + 1e-12) and self.delta <= limit.delta * (1 + 1e-12)


@dataclass(frozen=True)
class Budget:
    """An (epsilon, delta) guarantee between inputs that differ by adding or removing one unit."""

    epsilon: float
    delta: float = DEFAULT_DELTA

    def __post_init__(self) -> None:
        epsilon, delta = _number(self.epsilon), _number(self.delta)
        if not MIN_EPSILON <= epsilon < math.inf:
            raise InputError(
                f"`--epsilon` must be a finite number of at least {MIN_EPSILON:g}, such as 1, "
                f"not {self.epsilon!r}."
            )
        if not MIN_DELTA <= delta < 1:
            raise InputError(
                f"`--delta` must be at least {MIN_DELTA:g} and below 1, not {self.delta!r}. Choose "
                f"it far below one over the number of people, such as {DEFAULT_DELTA:g}."
            )
        object.__setattr__(self, "epsilon", epsilon)
        object.__setattr__(self, "delta", delta)

    def __str__(self) -> str:
        return f"epsilon {self.epsilon:g}, delta {self.delta:g}"

    @classmethod
    def asked(cls, epsilon: float | None, delta: float | None, **others: object) -> "Budget | None":
        """The budget of a call's keywords, if any; `others` make sense only with one."""
        if epsilon is not None:
            return cls(epsilon, DEFAULT_DELTA if delta is None else delta).checked()
        for name, value in {"delta": delta, **others}.items():
            if value is not None:
                option = f"`--{name.replace('_', '-')}`"
                raise InputError(f"{option} belongs to differential privacy. Add `--epsilon`.")
        return None

    def checked(self) -> "Budget":
        """This budget, if it may be asked for. One that an earlier version stored may be laxer."""
        if self.delta > MAX_DELTA:
            raise InputError(
                f"`--delta` is the chance that the guarantee fails outright, and may be at most "
                f"{MAX_DELTA:g}, not {self.delta:g}. Leave it out for {DEFAULT_DELTA:g}."
            )
        return self

    @property
    def limit(self) -> Cost:
        """The most that may be spent within this budget."""
        return Cost(_largest_rho(self), self.delta * _THRESHOLD_SHARE)

    def epsilon_of(self, rho: float) -> float:
        """The epsilon that spending `rho` comes to at this budget's delta."""
        delta = self.delta * (1 - _THRESHOLD_SHARE)
        if rho > _MAX_RHO:  # The looser bound of Bun and Steinke.
            return rho + 2 * math.sqrt(-rho * math.log(delta))
        return float(_conversion().map(math.sqrt(2 * rho)).epsilon(delta))

    def stating(self, cost: Cost) -> tuple[float, float]:
        """The epsilon and delta of a `cost`, rounded up: at this budget's delta, if that does."""
        delta = max(self.delta, self.delta * (1 - _THRESHOLD_SHARE) + cost.delta)
        return _rounded_up(self.epsilon_of(cost.rho)), _rounded_up(delta)


def _rounded_up(number: float) -> float:
    """To four digits. The allowance is far less than what `Spending` leaves unspent."""
    return float(Context(4, ROUND_CEILING).create_decimal_from_float(number * (1 - 1e-12)))


@lru_cache(64)
def _largest_rho(budget: Budget) -> float:
    low, high = 1e-30, _MAX_RHO
    while high > low * (1 + 1e-10):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if budget.epsilon_of(middle) <= budget.epsilon else (low, middle)
    return low


@cache
def _conversion() -> Any:
    """OpenDP converts only a mechanism's cost: this one costs d * d / 2 at a distance d."""
    dp = opendp()
    space = dp.domains.atom_domain(T="i64"), dp.metrics.absolute_distance(T="f64")
    return dp.combinators.make_zCDP_to_approxDP(dp.measurements.make_gaussian(*space, scale=1.0))


def _number(value: object) -> float:
    try:
        return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    except OverflowError:
        return math.nan

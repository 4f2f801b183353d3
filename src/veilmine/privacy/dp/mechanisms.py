"""The mechanisms, all OpenDP's, and the account of what one run spends on them.

Noise is never seeded. A caller states a sensitivity and a share of the budget; the cost that is
counted is the one that OpenDP reports for the mechanism, or under shared noise that of the sum.
"""

import math
import os
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints
from veilmine._runtime.threads import parallel_map
from veilmine.density.guarantee import DifferentialPrivacy
from veilmine.errors import InputError
from veilmine.privacy.dp.budget import Budget, Cost, opendp
from veilmine.privacy.dp.ledger import Ledger, charge
from veilmine.privacy.dp.shared_noise import SharedNoise, rho_of_sum

# Left unspent, so that shares that add up to 1 stay within the budget after rounding.
_MARGIN = 1 - 1e-9
_CHUNK = 1 << 14


@dataclass(frozen=True, eq=False)
class Noisy:
    """Counts plus discrete Gaussian noise of scale `sigma`, which bounds its deviation."""

    counts: Ints
    sigma: float


@dataclass(frozen=True, eq=False)
class Survivors:
    """The keys, in rising order, whose noisy counts are at least `threshold`."""

    keys: Ints
    counts: Ints
    sigma: float
    threshold: int


class Spending:
    """One run's budget. Making it checks the ledger; the first mechanism charges it in full.

    So a run that fails while reading costs nothing, and no noisy value exists uncharged. `unit`
    is what neighbours differ by. Only a run that declares `thresholds` may use `thresholded`.

    With `shared` set, `gaussian` adds only this site's part of the noise. Its counts are then not
    private by themselves, and may leave only inside the masked sum of that whole group.
    """

    def __init__(
        self,
        budget: Budget,
        *,
        unit: str,
        purpose: str,
        ledger: str | os.PathLike[str] | None = None,
        thresholds: bool = False,
    ) -> None:
        self.budget = budget
        self.unit = unit
        self.limit = budget.limit if thresholds else replace(budget.limit, delta=0.0)
        self.costs: list[Cost] = []
        self.shared: SharedNoise | None = None
        self._purpose = purpose
        self._unpaid = None if ledger is None else Ledger(ledger)
        self._charge(dry=True)

    @property
    def left(self) -> float:
        """The share of the budget that is not spent yet."""
        return 1 - Cost.total(self.costs).rho / (self.limit.rho * _MARGIN)

    def pay(self) -> None:
        """Charge the ledger now, unless that has been done."""
        self._charge(dry=False)
        self._unpaid = None

    def guarantee(self) -> DifferentialPrivacy:
        """What every result under differential privacy states."""
        return {
            "kind": "differential-privacy",
            "summary": f"Differentially private at {self.budget}, for one {self.unit}.",
            "epsilon": self.budget.epsilon,
            "delta": self.budget.delta,
            "rho": self.limit.rho,
            "unit": self.unit,
        }

    def sigma(self, sensitivity: float, share: float = 1.0) -> float:
        """The scale of the Gaussian noise that is added here for a share, at an L2 sensitivity."""
        full = self._full_sigma(sensitivity, share)
        return self.shared.scale(full) if self.shared else full

    def gaussian(self, counts: Ints, *, sensitivity: float, share: float = 1.0) -> Noisy:
        """Noise on every count, where one unit moves them by at most `sensitivity` in L2."""
        dp, sigma = opendp(), self.sigma(sensitivity, share)
        space = _vectors(), dp.metrics.l2_distance(T="f64")
        mechanism = dp.measurements.make_gaussian(*space, scale=sigma)
        if self.shared and sigma < self._full_sigma(sensitivity, share):
            self._spend(Cost(rho_of_sum(sigma, self.shared.parts, sensitivity, counts.size)))
        else:
            self._spend(Cost(mechanism.map(float(sensitivity))))
        flat = counts.ravel().astype(np.int64, casting="safe")
        # Each count's noise is independent, so pieces can go to different cores.
        pieces = [flat[start : start + _CHUNK] for start in range(0, len(flat), _CHUNK)]
        if len(pieces) == 1:
            flat[:] = mechanism(flat)
        else:
            with progress.task("Adding noise", len(flat)) as advance:
                for piece, noisy in zip(pieces, parallel_map(mechanism, pieces), strict=True):
                    piece[:] = noisy
                    advance(len(piece))
        return Noisy(flat.reshape(counts.shape), sigma)

    def thresholded(
        self, keys: Ints, counts: Ints, *, most_keys: int, most_each: int, l2: float, share: float
    ) -> Survivors:
        """Noise on the positive counts of distinct keys that are not public; low ones are dropped.

        One unit changes at most `most_keys` counts, each by at most `most_each`, and all by at
        most `l2`. This spends all the delta that the budget sets aside.
        """
        dp, sigma = opendp(), self._full_sigma(l2, share)
        whole = dp.domains.atom_domain(T="i64")
        metric = dp.metrics.l02inf_distance(dp.metrics.absolute_distance(T="f64"))
        space = dp.domains.map_domain(whole, whole), metric
        distance = most_keys, float(l2), float(most_each)

        def with_threshold(threshold: int) -> Any:
            return dp.measurements.make_gaussian_threshold(*space, sigma, threshold)

        def enough(threshold: int) -> bool:
            return bool(with_threshold(threshold).map(distance)[1] <= self.limit.delta * _MARGIN)

        possible = range(most_each + 1, most_each + 3 + math.ceil(40 * sigma))
        if not enough(possible[-1]):
            raise InputError(
                f"`--delta {self.budget.delta:g}` is too small for OpenDP to bound the chance that "
                "a rare count passes its threshold. Raise it."
            )
        threshold = possible[bisect_left(possible, True, key=enough)]
        mechanism = with_threshold(threshold)
        self._spend(Cost(*mechanism.map(distance)))
        passed = mechanism(dict(zip(keys.tolist(), counts.tolist(), strict=True)))
        # OpenDP 0.16.0 also releases a count that equals the threshold, while its delta covers
        # only those above (https://github.com/opendp/opendp/issues/2922).
        passed = {key: count for key, count in passed.items() if count > threshold}
        # Sorted, since the order of the input could show in that of the output.
        pairs = np.array(sorted(passed.items()), np.int64).reshape(-1, 2)
        return Survivors(pairs[:, 0], pairs[:, 1], sigma, threshold + 1)

    def _full_sigma(self, sensitivity: float, share: float) -> float:
        return sensitivity / math.sqrt(2 * self.limit.rho * share * _MARGIN)

    def _spend(self, cost: Cost) -> None:
        if not Cost.total([*self.costs, cost]).within(self.limit):
            raise RuntimeError("The mechanisms of this run would cost more than its budget.")
        self.pay()
        self.costs.append(cost)

    def _charge(self, *, dry: bool) -> None:
        if self._unpaid is not None:
            run = self._unpaid, self.budget, self.limit
            charge(*run, purpose=self._purpose, unit=self.unit, dry=dry)


def _vectors() -> Any:
    domains = opendp().domains
    return domains.vector_domain(domains.atom_domain(T="i64"))

"""The mechanisms, all OpenDP's, and the account of what one run spends on them.

Noise is never seeded. A caller states a sensitivity and a share of the budget; the cost that is
counted is the rho that OpenDP reports for the mechanism, or under shared noise that of the sum.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from veilmine._runtime import progress
from veilmine._runtime.arrays import Ints
from veilmine._runtime.threads import parallel_map
from veilmine.errors import RefusedError, note_cost
from veilmine.guarantee.budget import Budget, Cost, opendp
from veilmine.guarantee.privacy import Privacy
from veilmine.guarantee.provenance import Period, Run, Unit, new_run_id
from veilmine.privacy.dp.ledger import Charge, Ledger, balance_of, charge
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
    """One run's budget. Making it checks the ledger; each mechanism is paid for beforehand.

    So a run that fails while reading costs nothing, and no noisy value exists uncharged. `unit`
    is what neighbours differ by. With a `period`, the caller must read only the units within it,
    placed by a rule that is the same in every run. The ledgers in `also` cover some of the same
    units, and are charged too.

    With `shared` set, `gaussian` adds only this site's part of the noise. Its counts are then not
    private by themselves, and may leave only inside the masked sum of that whole group.
    """

    first = 0.1
    """The share that is charged apart. A run that stops within it keeps the rest of its budget."""

    def __init__(
        self,
        budget: Budget,
        *,
        unit: Unit,
        purpose: str,
        ledger: str | os.PathLike[str] | None = None,
        also: Sequence[Ledger] = (),
        period: Period | None = None,
        run_id: str | None = None,
    ) -> None:
        self.budget, self.unit, self.limit = budget.checked(), unit, budget.limit
        self.costs: list[Cost] = []
        self.shared: SharedNoise | None = None
        self._ledgers = [*([] if ledger is None else [Ledger(ledger)]), *also]
        for each in self._ledgers:
            due = balance_of(each, period=period).delta_for(self.limit.rho)
            self.limit = replace(self.limit, delta=min(self.limit.delta, due))
        self.run = Run(
            id=run_id or new_run_id(),
            purpose=purpose,
            unit=unit.name,
            column=unit.column,
            period=period,
            epsilon=budget.epsilon,
            delta=budget.delta,
            rho=self.limit.rho,
            threshold_delta=self.limit.delta,
        )
        self._paid: dict[Ledger, Charge] = {}
        for each in self._ledgers:
            charge(each, self.run, dry=True)

    @property
    def paid(self) -> Run | None:
        """What the ledger has been charged so far."""
        return next(iter(self._paid.values()), None)

    @property
    def left(self) -> float:
        """The share of the budget that is not spent yet."""
        return 1 - Cost.total(self.costs).rho / (self.limit.rho * _MARGIN)

    def pay(self) -> None:
        """Charge the ledger for the whole run now, unless that has been done."""
        self._pay(self.run)

    def require_delta(self, fix: str = "Give a `--schema` that lists them") -> None:
        """Refuse a run that will need a threshold, if earlier ones took all of a ledger's delta."""
        if not self.limit.delta > 0:
            raise RefusedError(f"The ledger has no delta left to find values under noise. {fix}.")

    def privacy(self) -> Privacy:
        """What protects everything that is computed from this run's noisy answers."""
        run = self.run
        return Privacy(
            epsilon=run.epsilon,
            delta=run.delta,
            rho=run.rho,
            unit=run.unit,
            column=run.column,
            runs=(run,),
        )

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
        self,
        keys: Ints,
        counts: Ints,
        *,
        most_keys: int,
        most_each: int,
        l2: float,
        share: float,
        delta_share: float | None = None,
    ) -> Survivors:
        """Noise on the positive counts of distinct keys that are not public; low ones are dropped.

        One unit changes at most `most_keys` counts, each by at most `most_each`, and all by at
        most `l2`. Of the delta for thresholds this takes `delta_share`, by default `share`.
        """
        self.require_delta()
        dp, sigma = opendp(), self._full_sigma(l2, share)
        delta = self.limit.delta * (delta_share or share) * _MARGIN
        # Whole noise exceeds m no more often than continuous noise does (Canonne, Kamath and
        # Steinke, Proposition 25). OpenDP's delta is that too, but never below 1e-16 a key.
        threshold = most_each + math.ceil(-sigma * NormalDist().inv_cdf(delta / most_keys))
        whole = dp.domains.atom_domain(T="i64")
        metric = dp.metrics.l02inf_distance(dp.metrics.absolute_distance(T="f64"))
        space = dp.domains.map_domain(whole, whole), metric
        mechanism = dp.measurements.make_gaussian_threshold(*space, sigma, threshold)
        self._spend(Cost(mechanism.map((most_keys, float(l2), float(most_each)))[0], delta))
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
        spent = Cost.total([*self.costs, cost])
        if not spent.within(self.limit):
            raise RuntimeError("The mechanisms of this run would cost more than its budget.")
        part = Cost(self.limit.rho * self.first, self.limit.delta * self.first)
        if not spent.within(part):
            self.pay()
        elif self._ledgers:
            epsilon = min(self.budget.stating(part)[0], self.budget.epsilon)
            self._pay(replace(self.run, epsilon=epsilon, rho=part.rho, threshold_delta=part.delta))
        self.costs.append(cost)
        note_cost(self)

    def _pay(self, due: Run) -> None:
        for each in self._ledgers:
            if (paid := self._paid.get(each)) is None or paid.rho < due.rho:
                try:
                    self._paid[each] = charge(each, due, paid=paid)
                except KeyboardInterrupt:  # The file may have been written already.
                    note_cost(each, f"This run's budget may be spent: see {os.fspath(each)}.")
                    raise
                charged = f"This run was charged epsilon {due.epsilon:g} in {os.fspath(each)}"
                rest = f", {self.first:.0%} of its cost, and keeps the rest."
                whole = due.rho == self.run.rho
                note_cost(each, charged + (". Its budget is spent." if whole else rest))


def _vectors() -> Any:
    domains = opendp().domains
    return domains.vector_domain(domains.atom_domain(T="i64"))

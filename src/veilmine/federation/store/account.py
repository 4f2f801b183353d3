"""A data set's privacy budget at a site: its ledgers, under the limits that the policy sets."""

from dataclasses import replace
from typing import Any

from veilmine._runtime.arrays import Ints
from veilmine._runtime.documents import Record
from veilmine.errors import InputError, RefusedError, as_written
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.documents import Label
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.guarantee.budget import Budget, Cost
from veilmine.guarantee.privacy import Privacy
from veilmine.guarantee.provenance import Period, Unit
from veilmine.privacy.dp.ledger import Balance, Ledger, balance_of
from veilmine.privacy.dp.mechanisms import Noisy, Spending

VOTE_SHARE = 0.04
"""Of every private run, for each site's own votes on how its files are written."""


class Noise(Record, frozen=True):
    """What a private run spends at each site, for which unit, and on the rows of which period."""

    epsilon: float
    delta: float
    unit: Label
    period: Period | None = None


class SiteSpending(Spending):
    """A run's budget at one site. The shares of a learner are those of what the votes leave."""

    first = VOTE_SHARE + (1 - VOTE_SHARE) * Spending.first

    @property
    def left(self) -> float:
        return min(super().left / (1 - VOTE_SHARE), 1.0)

    def voted(self, tallies: Ints, norm: float) -> Noisy:
        """Return the site's own votes. They enter no sum, so call this before noise is `shared`."""
        assert self.shared is None
        return self.gaussian(tallies, sensitivity=norm, share=VOTE_SHARE / (1 - VOTE_SHARE))

    def privacy(self) -> Privacy:
        """Return what holds at all sites: each has its own column, and its own ledger's delta."""
        purpose, delta = self.run.purpose.split()[0], self.budget.limit.delta
        return replace(
            super().privacy(),
            column=None,
            runs=(replace(self.run, purpose=purpose, column=None, threshold_delta=delta),),
            noise="shared" if self.shared else "full",
            max_colluders=self.shared.colluders if self.shared else None,
        )

    def _full_sigma(self, sensitivity: float, share: float) -> float:
        return super()._full_sigma(sensitivity, share * (1 - VOTE_SHARE))


class Account:
    """A data set's budget: the ledgers of all its names, and the totals of its policy."""

    def __init__(self, folder: Folder, dataset: Dataset, policy: Policy) -> None:
        self._folder, self._dataset, self._policy = folder, dataset, policy
        self._total = Budget(policy.total_epsilon, policy.total_delta)

    def balance(self, period: Period | None = None) -> Balance:
        """Return what all its names have spent, of their ledgers' total or the policy's lower."""
        if not (ledgers := self._folder.ledgers(self._dataset)):
            return Balance(self._total, Cost())
        own = balance_of(*ledgers, period=period)
        return replace(own, total=min(own.total, self._total, key=lambda each: each.limit.rho))

    def plan(self, claim: Noise, purpose: str, run: str) -> SiteSpending:
        """Return a run's budget with no ledger behind it, or refuse one that cannot be paid for."""
        try:
            asked = Budget(claim.epsilon, claim.delta).checked()
        except InputError as error:
            raise PolicyError(as_written(error)) from None
        self._dataset.check_unit(claim.unit)
        self._policy.check_unit(claim.unit)
        unit = Unit(claim.unit, self._dataset.unit_column)
        period = claim.period and self._dataset.own_period(claim.period)
        planned = SiteSpending(asked, unit=unit, purpose=purpose, period=period, run_id=run)
        self._charging(planned, self._folder.ledgers(self._dataset))
        # Compared as costs, since a run could otherwise buy more with a large delta.
        most, delta = self._policy.max_run_epsilon, self._total.delta
        if most and not Cost(asked.limit.rho).within(Budget(most, delta).limit):
            raise PolicyError(
                f"Its policy lets one run spend epsilon {most:g} at delta {delta:g} "
                f"(max_run_epsilon), and {asked} is more. Ask for less."
            )
        return planned

    def forecast(self, planned: Spending) -> str:
        """Return what a run costs, and what it leaves, for the owner to approve."""
        left = self.balance(planned.run.period)
        then = left.total.epsilon_of(left.spent.rho + planned.run.rho)
        return (
            f"{planned.budget} for each {planned.unit.name}, which takes the epsilon spent from "
            f"{left.epsilon_spent:.3g} to {then:.3g} of {left.total.epsilon:g}"
        )

    def open(self, planned: Spending) -> SiteSpending:
        """Return the run's budget, which charges every ledger before it draws any noise."""
        with self._folder.lock:
            ledgers = self._folder.started_ledgers(self._dataset, self._total)
            spending = self._charging(planned, ledgers)
            # A balance that no ledger holds by itself is checked only here, under the lock.
            if self.balance() not in map(balance_of, ledgers):
                spending.pay()
        return spending

    def _charging(self, planned: Spending, ledgers: list[Ledger]) -> SiteSpending:
        run, asked = planned.run, planned.budget
        if not self.balance(run.period).allows(Cost(run.rho)):
            raise PolicyError(
                f"Its privacy budget cannot pay for {asked} (total_epsilon). Ask for less."
            )
        terms: dict[str, Any] = {"unit": planned.unit, "period": run.period, "run_id": run.id}
        try:
            return SiteSpending(asked, purpose=run.purpose, also=ledgers, **terms)
        except RefusedError as error:  # The ledger's own message has its path.
            raise PolicyError(
                "Its ledger counts in another unit than the data set now has. Its owner can share "
                "it as before."
            ) from error

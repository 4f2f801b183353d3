"""A data set's privacy budget at a site: its ledgers, under the limits that the policy sets."""

from typing import Any

from veilmine._runtime.documents import Record
from veilmine.errors import InputError, RefusedError, as_written
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.documents import Label
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.guarantee.budget import Budget, Cost
from veilmine.guarantee.provenance import Period, Unit
from veilmine.privacy.dp.ledger import Balance, Ledger, balance_of
from veilmine.privacy.dp.mechanisms import Spending


class Noise(Record, frozen=True):
    """What a private run spends at each site, for which unit, and on the rows of which period."""

    epsilon: float
    delta: float
    unit: Label
    period: Period | None = None


def balance(ledgers: list[Ledger], policy: Policy, period: Period | None = None) -> Balance:
    """Return the balance that leaves least: a ledger's, or its charges under the policy's total."""
    own = [balance_of(each, period) for each in ledgers]
    total = Budget(policy.total_epsilon, policy.total_delta)
    capped = [Balance(total, each.spent) for each in own] or [Balance(total, Cost())]
    return min([*own, *capped], key=lambda each: each.total.limit.rho - each.spent.rho)


class Account:
    """One run's claim on the budget. Making it checks that the run can be paid for."""

    def __init__(self, folder: Folder, dataset: Dataset, policy: Policy, claim: Noise) -> None:
        try:
            self.asked = Budget(claim.epsilon, claim.delta).checked()
        except InputError as error:
            raise PolicyError(as_written(error)) from None
        dataset.check_unit(claim.unit)
        policy.check_unit(claim.unit)
        self._folder, self._dataset, self._policy = folder, dataset, policy
        self._unit = Unit(claim.unit, dataset.unit_column)
        self._period = claim.period and dataset.own_period(claim.period)
        self._spending("", None, folder.ledgers(dataset))
        # Compared as costs, since a run could otherwise buy more with a large delta.
        most, delta = policy.max_run_epsilon, policy.total_delta
        if most and not Cost(self.asked.limit.rho).within(Budget(most, delta).limit):
            raise PolicyError(
                f"Its policy lets one run spend epsilon {most:g} at delta {delta:g} "
                f"(max_run_epsilon), and {self.asked} is more. Ask for less."
            )

    def forecast(self) -> str:
        """Return what the run costs, and what it leaves, for the owner to approve."""
        left = balance(self._folder.ledgers(self._dataset), self._policy, self._period)
        costs = left.spent.rho, left.spent.rho + self.asked.limit.rho
        now, then = map(left.total.epsilon_of, costs)
        return (
            f"{self.asked} for each {self._unit.name}, which takes the epsilon spent from "
            f"{now:.3g} to {then:.3g} of {left.total.epsilon:g}"
        )

    def unpaid(self, purpose: str, run: str) -> Spending:
        """Return the run's budget to plan by, with no ledger behind it."""
        return self._spending(purpose, run, [])

    def open(self, purpose: str, run: str) -> Spending:
        """Return the run's budget, which charges every ledger before it draws any noise."""
        policy = self._policy
        with self._folder.lock():
            self._folder.start_ledger(self._dataset, policy.total_epsilon, policy.total_delta)
            ledgers = self._folder.ledgers(self._dataset)
            spending = self._spending(purpose, run, ledgers)
            # A total that the policy has lowered is checked only here, under the lock.
            lowest = Budget(policy.total_epsilon, policy.total_delta).limit.rho
            if any(lowest < balance_of(each).total.limit.rho for each in ledgers):
                spending.pay()
        return spending

    def _spending(self, purpose: str, run: str | None, ledgers: list[Ledger]) -> Spending:
        if not balance(ledgers, self._policy, self._period).allows(Cost(self.asked.limit.rho)):
            raise PolicyError(
                f"Its privacy budget cannot pay for {self.asked} (total_epsilon). Ask for less."
            )
        terms: dict[str, Any] = {"unit": self._unit, "period": self._period, "run_id": run}
        try:
            spending = Spending(self.asked, purpose=purpose, also=ledgers, **terms)
        except RefusedError as error:  # The ledger's own message has its path.
            raise PolicyError(
                "Its ledger counts in another unit than the data set now has. Its owner can share "
                "it as before."
            ) from error
        spending.across_sites = True
        return spending

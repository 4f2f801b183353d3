"""A data set's privacy budget at a site: its ledger, under the limit that the policy sets."""

from typing import Any

from veilmine.errors import InputError, RefusedError, as_written
from veilmine.federation.store.datasets import Dataset
from veilmine.federation.store.folder import Folder
from veilmine.federation.store.policy import Policy, PolicyError
from veilmine.guarantee.provenance import Unit
from veilmine.privacy.dp.budget import Budget, Cost
from veilmine.privacy.dp.ledger import Ledger
from veilmine.privacy.dp.mechanisms import Spending

_OF_SERIES = ("window", "series")


class Account:
    """One run's claim on the budget. Making it checks that the run can be paid for."""

    def __init__(
        self, folder: Folder, dataset: str, policy: Policy, epsilon: float, delta: float, unit: Any
    ) -> None:
        try:
            self.asked = Budget(epsilon, delta).checked()
        except InputError as error:
            raise PolicyError(as_written(error)) from None
        self._folder, self._unit = folder, unit
        self.unit = Unit(unit, folder.dataset(dataset).person)
        self._total = Budget(policy.total_epsilon, policy.total_delta)
        self._ledger = folder.ledger_file(dataset)
        _check_unit(unit, folder.dataset(dataset), policy)
        self._spending("motifs")
        # Compared as costs, since a run could otherwise buy more with a large delta.
        most = policy.max_run_epsilon
        if most and not Cost(self.asked.limit.rho).within(Budget(most, self._total.delta).limit):
            raise PolicyError(
                f"Its policy lets one run spend epsilon {most:g} at delta {self._total.delta:g} "
                f"(max_run_epsilon), and {self.asked} is more. Ask for less."
            )

    def forecast(self) -> str:
        """Return what the run costs, and what it leaves, for the owner to approve."""
        before = self._rho_of(self._charges())
        now, then = map(self._total.epsilon_of, (before, before + self.asked.limit.rho))
        return (
            f"{self.asked} for each {self._unit}, which takes the epsilon spent from {now:.3g} to "
            f"{then:.3g} of {self._total.epsilon:g}"
        )

    def pay(self, purpose: str, run_id: str | None) -> Spending:
        with self._folder.lock():
            if not self._ledger.exists():
                self._ledger.parent.mkdir(0o700, exist_ok=True)
                Ledger.create(self._ledger, epsilon=self._total.epsilon, delta=self._total.delta)
            spending = self._spending(purpose, run_id)
            spending.pay()
        return spending

    def _charges(self) -> list[dict[str, Any]]:
        return Ledger(self._ledger).describe()["charges"] if self._ledger.exists() else []

    @staticmethod
    def _rho_of(charges: list[dict[str, Any]]) -> float:
        return float(sum(charge["rho"] for charge in charges))

    def _spending(self, purpose: str, run_id: str | None = None) -> Spending:
        ledger = self._ledger if self._ledger.exists() else None
        charges = self._charges()
        if charges and charges[0]["unit"] != self._unit:
            unit = charges[0]["unit"]
            fix = f"Use `--privacy-unit {unit}`" if unit in _OF_SERIES else f"It protects a {unit}"
            raise PolicyError(f"Its ledger counts in another unit. {fix}.")
        unpaid = PolicyError(
            f"Its privacy budget cannot pay for {self.asked} (total_epsilon). Ask for less."
        )
        rho = self._rho_of(charges) + self.asked.limit.rho
        if not Cost(rho).within(self._total.limit):
            raise unpaid
        try:
            return Spending(
                self.asked, unit=self.unit, purpose=purpose, ledger=ledger, run_id=run_id
            )
        except RefusedError as error:  # The ledger's own message has its path.
            raise unpaid from error


def _check_unit(unit: str, dataset: Dataset, policy: Policy) -> None:
    """Refuse a unit that the owner has not agreed to."""
    if dataset.person is not None and unit != "person":
        raise PolicyError(
            f"Its owner protects whole persons, and this run would protect one {unit}. Every site "
            "must name its column in 'veilmine site share --person'."
        )
    if dataset.person is None and unit == "person":
        raise PolicyError(
            "Its owner has named no column of persons: 'veilmine site share --person'."
        )
    if unit in policy.privacy_units:
        return
    if unit in _OF_SERIES:
        raise PolicyError(f"Its policy does not allow `--privacy-unit {unit}` (privacy_units).")
    raise PolicyError(
        f"Its policy allows no run that protects one {unit} (privacy_units). Its owner can add "
        f'"{unit}" to that list in site.toml.'
    )

"""The options of differential privacy, for every private command. No heavy package is imported."""

import os
from collections.abc import Sequence
from typing import Any, Literal

from veilmine.errors import InputError
from veilmine.guarantee.budget import DEFAULT_DELTA, Budget
from veilmine.guarantee.provenance import Period
from veilmine.spec import Spec, option, whole

MAX_ROWS = 10**6


class BudgetOptions(Spec, heading="Privacy"):
    """What a run may spend."""

    epsilon: float | None = option(
        None, "E", "Make the result differentially private; smaller protects more."
    )
    delta: float | None = option(
        None, "D", f"The chance that this bound fails. Default: {DEFAULT_DELTA:g}.", private=True
    )

    def _check(self) -> None:
        if self.budget is None:
            self.require_epsilon(*(name for name, each in self.options().items() if each.private))

    @property
    def budget(self) -> Budget | None:
        """None for a run without noise."""
        if self.epsilon is None:
            return None
        return Budget(self.epsilon, DEFAULT_DELTA if self.delta is None else self.delta)

    def require_epsilon(self, *names: str) -> None:
        """Refuse any of these options in a run without noise."""
        for each in self.changed() if self.epsilon is None else ():
            if each.name in names:
                raise InputError(f"{each.marked} belongs to differential privacy. Add `--epsilon`.")


class LedgerOptions(BudgetOptions):
    """A budget, and the ledger that a local run charges. Each site has its own."""

    ledger: str | os.PathLike[str] | None = option(
        None, "FILE", "Charge the run to this total budget; see 'veilmine ledger'.", private=True
    )


class PersonOptions(BudgetOptions):
    """Whose the rows are."""

    person: str | None = option(
        None, "COL", "The column that says whose a row is. `--epsilon` then hides whole persons."
    )
    max_rows: int | None = option(
        None,
        "N",
        "The most rows that all those of one person count as. Default: 1.",
        whole(1, MAX_ROWS),
        private=True,
    )


class PrivacyOptions(PersonOptions, LedgerOptions):
    """The privacy options of a local run on a table or baskets."""

    privacy_unit: Literal["row", "basket"] | None = option(
        None, "row|basket", "In place of `--person`: hide one row, or one basket.", private=True
    )

    def _check(self) -> None:
        if self.person is not None and self.privacy_unit is not None:
            raise InputError("`--person` and `--privacy-unit` both say who is hidden. Give one.")


class PeriodOption(Spec):
    period: Any = option(
        None,
        "COL=FROM,TO",
        "Read only the rows whose date is from FROM and before TO. Periods that do not overlap "
        "cost a row or a basket only once.",
        lambda _, given: Period.parse(given),
        private=True,
    )


class ReleaseOptions(PeriodOption, PersonOptions):
    """How a private release spends its budget."""

    max_items: int | None = option(
        None,
        "N",
        "A basket of more items weighs less. Default: chosen under noise.",
        whole(1, 10**6),
        private=True,
    )
    target: str | None = option(
        None, "COLUMN|ITEM", "Spend most of `--epsilon` on what goes with this."
    )


class ReleaseRequest(ReleaseOptions):
    """All that shapes a private release, beside how the data is read and the trees are grown."""

    adjust: Sequence[str] = option(
        (), "A,B", "Also measure the `--target` within the strata of these columns.", private=True
    )
    direction: Literal["higher", "lower", "both"] | None = option(
        None, "higher|lower|both", "The change in risk to look for. Default: higher.", private=True
    )


class SeriesPrivacy(BudgetOptions):
    """What a private run on series hides."""

    privacy_unit: Literal["window", "series"] | None = option(
        None,
        "window|series",
        "Hide one window, or one whole series. Default: series, if the data has ids or several.",
        private=True,
    )

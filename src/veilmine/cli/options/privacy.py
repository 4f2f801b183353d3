"""The options of commands that can add noise."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from veilmine.errors import InputError
from veilmine.privacy.dp.budget import DEFAULT_DELTA, Budget


@dataclass(frozen=True, kw_only=True)
class Privacy:
    """A run's budget for differential privacy, checked before the work starts."""

    epsilon: Annotated[
        float | None,
        Option(metavar="E", help="Make the result differentially private; smaller protects more."),
    ] = None
    delta: Annotated[
        float | None, Option(metavar="D", help=f"With --epsilon. Default: {DEFAULT_DELTA:g}.")
    ] = None
    ledger: Annotated[
        Path | None,
        Option(metavar="FILE", help="Charge the run to a total budget; see 'veilmine ledger'."),
    ] = None

    def __post_init__(self) -> None:
        Budget.asked(self.epsilon, self.delta, ledger=self.ledger)


def check_spared(ledger: Path | None, *outputs: Path | None) -> None:
    """Refuse to write a result over the ledger."""
    if ledger is not None and any(each and each.resolve() == ledger.resolve() for each in outputs):
        raise InputError(f"The result would overwrite the ledger {ledger}. Name another file.")

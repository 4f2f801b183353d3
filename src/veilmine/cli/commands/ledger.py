"""`veilmine ledger create` and `veilmine ledger show`."""

from pathlib import Path
from typing import Annotated, Any

from veilmine.cli.command import Argument, Group, command
from veilmine.cli.output import Output, emit, table_of
from veilmine.cli.terminal import tell
from veilmine.errors import warn
from veilmine.guarantee.budget import DEFAULT_DELTA
from veilmine.spec import option, required

LedgerFile = Annotated[Path, Argument("FILE", "The ledger: one for each data set.")]

_CREATE = "veilmine ledger create patients.ledger --epsilon 3"


ledger = Group("ledger", "Keep the total budget of differentially private runs.", _CREATE)


@command(_CREATE, group=ledger)
def create(
    file: LedgerFile,
    epsilon: float = required("E", "Of all runs together."),
    delta: float = option(DEFAULT_DELTA, "D", "Of all runs together."),
) -> None:
    """Start a ledger with a total budget. Runs are charged to it with --ledger FILE."""
    from veilmine.guarantee.privacy import MAX_EPSILON
    from veilmine.privacy.dp.ledger import Ledger

    Ledger.create(file, epsilon=epsilon, delta=delta)
    tell(f"Wrote {file}: a total of epsilon {epsilon:g}, delta {delta:g}.")
    if epsilon > MAX_EPSILON:
        warn(f"Once more than epsilon {MAX_EPSILON} is spent, the protection is not meaningful.")


@command("veilmine ledger show patients.ledger", group=ledger)
def show(
    file: LedgerFile,
    output: Output,
    period: str | None = option(None, "COL=FROM,TO", "For a run on this period alone."),
) -> None:
    """What was spent, on which runs, and what is left."""
    from veilmine.privacy.dp.ledger import Ledger

    described = Ledger(file).describe(period)
    dated = any(charge["period"] and charge["unit"] != "person" for charge in described["charges"])
    where = f" in {described['period']}" if period else " in the dearest period" * dated
    emit(
        output,
        table=lambda: _charge_table(described["charges"]),
        document=lambda: described,
        heading="Spent epsilon {epsilon_spent:g} of {epsilon:g}{where}, at delta {delta:g}. One "
        "more run at that delta may ask for up to epsilon {epsilon_left:g}.".format(
            where=where, **described
        )
        + " It needs a --schema that lists all values." * ("needs_schema" in described),
    )


def _charge_table(charges: list[dict[str, Any]]) -> Any:
    import msgspec

    from veilmine.guarantee.provenance import Period

    rows = [{**own, "period": msgspec.convert(own["period"], Period | None)} for own in charges]
    names = [name for name in ("column", "period") if any(row[name] for row in rows)]
    return table_of(rows, ["time", "purpose", "unit", "epsilon", "delta", *names])

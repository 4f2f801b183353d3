"""`veilmine ledger create` and `veilmine ledger show`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from veilmine.cli.command import command, subcommands
from veilmine.cli.output import Output, emit
from veilmine.cli.terminal import tell
from veilmine.errors import warn

if TYPE_CHECKING:
    import pyarrow as pa

LedgerFile = Annotated[Path, Argument(metavar="FILE", help="The ledger: one for each data set.")]

_CREATE = "veilmine ledger create patients.ledger --epsilon 3 --delta 1e-8"


def register(app: typer.Typer) -> None:
    group = subcommands(
        app, "ledger", help="Keep the total budget of differentially private runs.", example=_CREATE
    )
    command(group, example=_CREATE)(create)
    command(group, example="veilmine ledger show patients.ledger")(show)


def create(
    file: LedgerFile,
    epsilon: Annotated[float, Option(metavar="E", help="Of all runs together.")],
    delta: Annotated[float, Option(metavar="D", help="Of all runs together.")],
) -> None:
    """Start a ledger with a total budget. Runs are charged to it with --ledger FILE."""
    from veilmine.guarantee.privacy import MAX_EPSILON
    from veilmine.privacy.dp.ledger import Ledger

    Ledger.create(file, epsilon=epsilon, delta=delta)
    tell(f"Wrote {file}: a total of epsilon {epsilon:g}, delta {delta:g}.")
    if epsilon > MAX_EPSILON:
        warn(f"Once more than epsilon {MAX_EPSILON} is spent, the protection is not meaningful.")


def show(
    file: LedgerFile,
    output: Output,
    period: Annotated[
        str | None, Option(metavar="COL=FROM,TO", help="For a run on this period alone.")
    ] = None,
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


def _charge_table(charges: list[dict[str, Any]]) -> "pa.Table":
    import msgspec
    import pyarrow as pa

    from veilmine.guarantee.provenance import Period
    from veilmine.io.cells import text_array

    rows = [{**own, "period": msgspec.convert(own["period"], Period | None)} for own in charges]
    names = ["time", "purpose", "unit", "epsilon", "delta"]
    names += [name for name in ("column", "period") if any(row[name] for row in rows)]
    columns = [text_array([str(row[name] or "") for row in rows]) for name in names]
    return pa.Table.from_arrays(columns, names=names)

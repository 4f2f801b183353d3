"""`veilmine query`, `sample` and `score`: asking a model about rows."""

from typing import Annotated

import typer
from typer import Argument, Option

from veilmine.cli.arguments import Data, ModelFile
from veilmine.cli.command import command
from veilmine.cli.output import Output, emit
from veilmine.io.options import ReadOptions
from veilmine.itemsets.request import GivenOption


def register(app: typer.Typer) -> None:
    command(app, example="veilmine query patients.vmine smoker=yes --given 'age>=60'")(query)
    command(app, example="veilmine sample patients.vmine -n 1000 -o synthetic.csv")(sample)
    command(app, example="veilmine score patients.vmine new.csv --outliers 10")(score)


def query(
    model: ModelFile,
    items: Annotated[
        list[str], Argument(metavar="ITEM...", help="Such as job=nurse, 'age<40' or 'age=[30,40)'.")
    ],
    output: Output,
    evidence: GivenOption,
) -> None:
    """The probability of all the items together, with a 95% interval for the population."""
    import numpy as np
    import pyarrow as pa

    from veilmine.density.model import load
    from veilmine.density.uncertainty.accuracy import ALTERED, UNRECORDED
    from veilmine.io.arrow import arrow_numbers

    loaded, given = load(model), evidence.given
    estimate, column = loaded.query(items, given=given), loaded._stream.settings.row_weight
    numbers = {name: getattr(estimate, name) for name in ("probability", "error", "low", "high")}
    asked = ", ".join(items) + (f" | {', '.join(given)}" if given else "")
    if estimate.low is None:
        interval = f"\n{ALTERED if estimate.altered else UNRECORDED}"
    else:
        interval = f" (95% interval {estimate.low:.4g} to {estimate.high:.4g})"
    if column is not None:
        interval += f"\nWeighted by {column}."

    def table() -> pa.Table:
        values = np.array([*numbers.values()], np.float64)[:, None]
        columns = [arrow_numbers(value, valid=~np.isnan(value)) for value in values]
        return pa.Table.from_arrays(columns, names=list(numbers))

    emit(
        output,
        table=table,
        document=lambda: {**numbers, **({"altered": True} if estimate.altered else {})},
        text=lambda: f"P({asked}) = {estimate.probability:.4g}{interval}",
    )


def sample(
    model: ModelFile,
    n: Annotated[int, Option("-n", "--rows", metavar="N", help="How many rows to draw.")],
    output: Output,
    evidence: GivenOption,
    require: Annotated[
        list[str] | None,
        Option(metavar="A>=B", help="Keep only rows that meet this, such as 'left>=admitted'."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Another seed gives other rows.")] = 0,
) -> None:
    """Draw synthetic rows. They have the model's protection, and no more."""
    from veilmine.density.model import load

    batches = load(model).sample_batches(n, given=evidence.given, require=require or (), seed=seed)
    emit(output, table=lambda: batches)


def score(
    model: ModelFile,
    data: Data,
    reading: ReadOptions,
    output: Output,
    outliers: Annotated[
        int | None,
        Option(metavar="K", help="Only the K least probable rows, numbered from 0, lowest first."),
    ] = None,
) -> None:
    """The natural logarithm of each row's probability, in the order of the rows."""
    import pyarrow as pa

    from veilmine.density.model import load
    from veilmine.io.arrow import arrow_numbers

    loaded = load(model)
    if outliers is None:
        scores = loaded.score_samples(data, **reading.keywords())
        table = pa.Table.from_arrays([arrow_numbers(scores)], names=["log_density"])
    else:
        table = loaded.outliers(data, top=outliers, **reading.keywords())
    emit(output, table=lambda: table)

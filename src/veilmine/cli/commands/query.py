"""`veilmine query`, `sample` and `score`: asking a model about rows."""

from typing import Annotated

import typer
from typer import Argument, Option

from veilmine.cli.command import command
from veilmine.cli.options.learning import Given, ModelFile
from veilmine.cli.options.reading import Data, Reading
from veilmine.cli.output import Output, emit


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
    given: Given = None,
) -> None:
    """The probability of all the items together, with the error of computing it."""
    import numpy as np
    import pyarrow as pa

    from veilmine.density.model import load
    from veilmine.io.arrow import arrow_numbers

    estimate = load(model).query(items, given=given)
    answer = {"probability": estimate.probability, "error": estimate.error}
    asked = ", ".join(items) + (f" | {', '.join(given)}" if given else "")
    error = f" +/- {estimate.error:.1g}" if estimate.error else ""
    emit(
        output,
        table=lambda: pa.Table.from_arrays(
            [arrow_numbers(np.array([value])) for value in answer.values()], names=list(answer)
        ),
        document=lambda: answer,
        text=lambda: f"P({asked}) = {estimate.probability:.4g}{error}",
    )


def sample(
    model: ModelFile,
    n: Annotated[int, Option("-n", "--rows", metavar="N", help="How many rows to draw.")],
    output: Output,
    given: Given = None,
    seed: Annotated[int, Option(metavar="N", help="Another seed gives other rows.")] = 0,
) -> None:
    """Draw synthetic rows. They have the model's protection, and no more."""
    from veilmine.density.model import load

    batches = load(model).sample_batches(n, given=given, seed=seed)
    emit(output, table=lambda: batches)


def score(
    model: ModelFile,
    data: Data,
    reading: Reading,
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

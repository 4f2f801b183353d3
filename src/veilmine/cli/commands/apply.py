"""`veilmine apply`."""

from inspect import signature
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO

import typer
from typer import Argument

from veilmine.cli.arguments import Data
from veilmine.cli.command import command
from veilmine.cli.output import Output, emit
from veilmine.cli.terminal import tell
from veilmine.errors import InputError
from veilmine.io.options import ReadOptions
from veilmine.io.output.options import RecommendOption
from veilmine.series.read.series_options import MeterOptions
from veilmine.series.shapes.parameters import SharesOption
from veilmine.spec import option


class ApplySpec(RecommendOption, SharesOption, MeterOptions, ReadOptions):
    """The options of every kind's `apply`, of which a result takes those for its own data."""

    person: str | None = option(None, "COL", "For sequences: whose event it is.")


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine apply rules.json patients.csv -o matches.csv
            veilmine apply rules.json baskets.txt --baskets --top 10
            veilmine apply shapes.json march.csv --series-id meter -o days.parquet
        """,
        common="top shares baskets series_id output",
    )(apply)


def apply(
    result: Annotated[
        Path, Argument(metavar="RESULT", help="The JSON that rules, shapes or sequences wrote.")
    ],
    data: Data,
    spec: ApplySpec,
    output: Output,
) -> None:
    """Use a saved result on data: each row's rules, window's shape or person's next events."""
    from veilmine.api.load import load_result
    from veilmine.io.output.writing import write_rows

    found = load_result(result)
    own = signature(found.apply).parameters
    if foreign := spec.changed(but=own):
        raise InputError(f"{foreign[0].marked} is of no use with {found.kind}. Leave it out.")
    rest = found._applied(data, **{k: v for k, v in spec.keywords().items() if k in own})
    batches = chain([next(rest)], rest)  # Most faults then show before anything is printed.

    def write_json(file: BinaryIO) -> None:
        file.write(b'{"%s": ' % ("series" if spec.shares else found.applies_to).encode())
        write_rows(batches, file, "json", end=b"}\n")

    emit(output, table=lambda: batches, extras={"json": write_json})
    if found.guarantee is not None:
        tell(
            "The result's guarantee does not cover this output, which is as sensitive as the data."
        )

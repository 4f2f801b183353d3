"""`veilmine generate`."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, BinaryIO, ClassVar

import typer
from typer import Option

from veilmine.cli.command import command, subcommands
from veilmine.cli.output import Output, emit

if TYPE_CHECKING:
    import pyarrow as pa

_POKER = "veilmine generate poker --rows 1025015 -o poker.csv.gz"

RowCount = Annotated[int, Option(metavar="N", help="How many, up to 50 million.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same rows. Default: 0.")]


class QuestOutput(Output):
    extra_formats = ("fimi",)
    extensions: ClassVar[Mapping[str, str]] = {"dat": "fimi", "txt": "fimi"}


def register(app: typer.Typer) -> None:
    group = subcommands(
        app, "generate", help="Write synthetic data for experiments.", example=_POKER
    )
    command(
        group,
        example="""
            veilmine generate quest --rows 500000 --pattern-length 2 -o quest.parquet
            veilmine generate quest --rows 100000 --items 1000 --transaction-length 10 -o t10.dat
        """,
    )(quest)
    command(group, example=_POKER)(poker)


def quest(
    rows: RowCount,
    output: QuestOutput,
    items: Annotated[int, Option(metavar="N", help="Distinct items. Default: 10.")] = 10,
    transaction_length: Annotated[
        float, Option(metavar="T", help="The mean items a transaction. Default: 4.")
    ] = 4,
    pattern_length: Annotated[
        float, Option(metavar="AP", help="The mean items a pattern. Default: 4.")
    ] = 4,
    patterns: Annotated[int, Option(metavar="L", help="Hidden patterns. Default: 100.")] = 100,
    seed: Seed = 0,
) -> None:
    """IBM Quest transactions: a table of 0 and 1, or one basket a line in a .dat file."""
    from veilmine.datasets.quest import generate_quest

    batches = generate_quest(
        rows,
        items=items,
        transaction_length=transaction_length,
        pattern_length=pattern_length,
        patterns=patterns,
        baskets=output.format == "fimi",
        seed=seed,
    )
    emit(output, table=lambda: batches, extras={"fimi": lambda file: _write_lines(batches, file)})


def _write_lines(batches: "Iterable[pa.RecordBatch]", file: BinaryIO) -> None:
    import pyarrow.compute as pc

    from veilmine.io.cells import text_array

    for batch in batches:
        lines = pc.binary_join(batch["items"], text_array([" "])[0]).to_pylist()
        file.write("\n".join([*lines, ""]).encode())


def poker(rows: RowCount, output: Output, seed: Seed = 0) -> None:
    """Dealt poker hands: five suits and ranks, and the class of the hand."""
    from veilmine.datasets.poker import generate_poker

    batches = generate_poker(rows, seed=seed)
    emit(output, table=lambda: batches)

"""`veilmine itemsets`, and the options that it shares with `veilmine rules`."""

import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer
from typer import Argument, Option

from veilmine import progress
from veilmine.cli.frame import command
from veilmine.cli.learning import Given, Learning
from veilmine.cli.output import Output, emit
from veilmine.cli.reading import Reading
from veilmine.itemsets.request import DEFAULT_DRAWS, DEFAULT_TOLERANCE, DEFAULT_WINDOW

if TYPE_CHECKING:
    from veilmine.itemsets.results import Result

_ROWS_ON_A_TERMINAL = 50

Source = Annotated[
    list[str],
    Argument(metavar="SOURCE", help="A .vmine model, or data files; - is standard input."),
]


@dataclass(frozen=True, kw_only=True)
class Mining:
    """Which itemsets to find, and how."""

    min_support: Annotated[
        float | None,
        Option(metavar="S", help="The least share of the rows, such as 0.05. Default: chosen."),
    ] = None
    min_count: Annotated[
        int | None, Option(metavar="N", help="The same threshold as a number of rows.")
    ] = None
    top: Annotated[int | None, Option(metavar="K", help="Only the first K results.")] = None
    max_len: Annotated[int | None, Option(metavar="N", help="At most N items in all.")] = None
    with_items: Annotated[
        list[str] | None,
        Option("--with", metavar="ITEM", help="Require this item, or column. Repeatable."),
    ] = None
    kind: Annotated[
        str, Option(metavar="all|closed|maximal", help="Which frequent itemsets. Default: all.")
    ] = "all"
    given: Given = None
    ranges: Annotated[
        bool, Option("--ranges", help="Also join adjacent numeric bins into wider items.")
    ] = False
    method: Annotated[
        str,
        Option(metavar="NAME", help="ison or poet, on a model; apriori or moment, exact, on data."),
    ] = "ison"
    window: Annotated[
        int | None,
        Option(metavar="ROWS", help=f"For moment: the latest rows. Default: {DEFAULT_WINDOW}."),
    ] = None
    draws: Annotated[
        int | None, Option(metavar="N", help=f"For poet: candidates. Default: {DEFAULT_DRAWS}.")
    ] = None
    tolerance: Annotated[
        float | None,
        Option(
            metavar="T",
            help="Supports (closed) or confidences (--prune) this close count as equal. "
            f"Default: {DEFAULT_TOLERANCE} on a model, 0 if exact.",
        ),
    ] = None

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


class ItemsetOutput(Output):
    extra_formats = ("fimi", "spmf", "pmml")
    extensions: ClassVar[Mapping[str, str]] = {"xml": "pmml"}


def show(result: "Result[Any]", output: Output, *, whole: bool) -> None:
    """Print or write a result; a terminal gets only its start, unless it is wanted `whole`."""
    from veilmine.itemsets.exports import exporters

    readable = output.format == "table"
    cut = readable and output.output is None and sys.stdout.isatty() and not whole
    part = slice(_ROWS_ON_A_TERMINAL if cut else None)
    emit(
        output,
        table=(lambda: result._readable(part)) if readable else result.to_arrow,
        document=result.to_dict,
        heading=result._heading(),
        extras=exporters(result),
    )
    if cut and len(result) > _ROWS_ON_A_TERMINAL:
        more = len(result) - _ROWS_ON_A_TERMINAL
        progress.note(f"... and {more:,} more. See them with --top K, -o FILE or a pipe.")
    if result.guarantee is None:
        progress.note("This result has no formal privacy guarantee; see `veilmine protect`.")
    elif not readable or output.output is not None:
        progress.note(str(result.guarantee.get("summary", "")))


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine itemsets table.csv --min-support 0.05
            veilmine itemsets table.vmine --top 20 --kind closed --with job=nurse
            veilmine itemsets baskets.txt --baskets --min-count 5 --method apriori -o sets.spmf
        """,
    )(itemsets)


def itemsets(
    source: Source,
    mining: Mining,
    reading: Reading,
    learning: Learning,
    output: ItemsetOutput,
    target: Annotated[
        str | None, Option(metavar="COLUMN|ITEM", help="Rank by chi-square against this.")
    ] = None,
) -> None:
    """Find the sets of values that many rows share."""
    from veilmine.itemsets.frequent import frequent_itemsets

    keywords = {**mining.keywords(), **reading.keywords(), **learning.keywords()}
    show(frequent_itemsets(source, target=target, **keywords), output, whole=mining.top is not None)

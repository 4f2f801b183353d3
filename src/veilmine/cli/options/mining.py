"""The options and the output of commands that mine itemsets and rules."""

import sys
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from veilmine._runtime import progress
from veilmine.cli.options.learning import Given
from veilmine.cli.output import Output, emit
from veilmine.itemsets.request import (
    DEFAULT_CONFIDENCE,
    DEFAULT_DRAWS,
    DEFAULT_TOLERANCE,
    DEFAULT_WINDOW,
)

if TYPE_CHECKING:
    from veilmine.itemsets.results.result import Result

_ROWS_ON_A_TERMINAL = 50

SourceArgument = Annotated[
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
        bool, Option("--ranges", help="Also join adjacent bins or small counts into wider items.")
    ] = False
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="ison or poet, on a model; apriori or moment, exact, on data. "
            "Default: apriori on data that fits the buffer, else ison.",
        ),
    ] = None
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
    intervals: Annotated[
        bool, Option("--intervals", help="Add 95% intervals, and mark the significant rules.")
    ] = False

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class RuleOptions:
    """Which rules to keep."""

    min_confidence: Annotated[
        float | None,
        Option(
            metavar="C",
            help=f"Default: {DEFAULT_CONFIDENCE}; none with --min-lift; less for a rare --target.",
        ),
    ] = None
    min_lift: Annotated[
        float | None, Option(metavar="L", help="The least lift; 1 is independence.")
    ] = None
    target: Annotated[
        str | None, Option(metavar="COLUMN|ITEM", help="Only rules that predict this.")
    ] = None
    prune: Annotated[
        bool, Option("--prune", help="Drop a rule if a simpler one is as confident.")
    ] = False
    significant: Annotated[
        bool, Option("--significant", help="Only rules whose lift is above 1 beyond chance.")
    ] = False
    sort_by: Annotated[
        str, Option(metavar="lift|confidence|support", help="The order. Default: lift.")
    ] = "lift"


def show(result: "Result[Any]", output: Output, *, whole: bool) -> None:
    """Print or write a result; a terminal gets only its start, unless it is wanted `whole`."""
    readable = output.format == "table"
    cut = readable and output.output is None and sys.stdout.isatty() and not whole
    part = slice(_ROWS_ON_A_TERMINAL if cut else None)
    emit(
        output,
        table=(lambda: result._readable(part)) if readable else result.to_arrow,
        document=result.to_dict,
        heading=result._heading(),
        extras=result._export().writers(),
    )
    if cut and len(result) > _ROWS_ON_A_TERMINAL:
        more = len(result) - _ROWS_ON_A_TERMINAL
        progress.note(f"... and {more:,} more. See them with --top K, -o FILE or a pipe.")
    if not readable or output.output is not None:
        progress.note(" ".join([result._heading().splitlines()[0], *result._weight_notes()]))
    if result.guarantee is None:
        remedy = "learn --epsilon" if result._origin.domain.baskets else "protect"
        progress.note(f"This result has no formal privacy guarantee; see `veilmine {remedy}`.")
    elif not readable or output.output is not None:
        progress.note(result.guarantee["summary"])

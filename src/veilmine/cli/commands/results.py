"""`veilmine report`, `confirm` and `apply`: using what was found."""

from inspect import signature
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO

import veilmine as vm
from veilmine.api.specs import ConfirmSpec, ReportSpec
from veilmine.cli.arguments import Data
from veilmine.cli.command import Argument, command
from veilmine.cli.output import Output, emit, show
from veilmine.cli.terminal import tell
from veilmine.errors import InputError
from veilmine.io.options import ReadOptions
from veilmine.io.output.options import RecommendOption
from veilmine.series.read.series_options import MeterOptions
from veilmine.shapes.parameters import SharesOption
from veilmine.spec import option, required

_REPORTED = (
    "A .vmine model, data files (- is standard input), or the JSON that itemsets, rules, confirm, "
    "motifs or shapes wrote."
)
_LISTED = (
    "What itemsets, rules or sequences wrote with -o, or a text file with a pattern a line, such "
    "as: age>=50, sex=f -> died=yes"
)


@command(
    """
    veilmine report release.vmine -o report.html
    veilmine report table.csv --min-support 0.02 --target outcome --prune -o report.html
    veilmine report shapes.json --name "the meters of 2024" -o days.html
    """,
    common="output target min_support baskets epsilon person name",
)
def report(
    source: Annotated[list[str], Argument("SOURCE", _REPORTED)],
    spec: ReportSpec,
    output: str = required("FILE", "The .html page to write.", flag="--output -o", writes=True),
) -> None:
    """Write a web page to hand on: who may have it, its findings, and all the patterns.

    With no threshold, they are chosen to suit the data. A saved result is shown as it is.
    """
    vm.write_report(source, output, **spec.keywords())
    tell(f"Wrote {output}. It opens by saying who may have it.")


@command(
    """
    veilmine confirm rules.json held-out.csv --significant
    veilmine confirm hypotheses.txt table.csv --epsilon 1 --person patient
    """,
    common="significant epsilon person schema output",
)
def confirm(
    result: Annotated[Path, Argument("LIST", _LISTED)],
    data: Data,
    spec: ConfirmSpec,
    output: Output,
) -> None:
    """Count a list of itemsets or rules on data, and say which rules stand.

    Use rows that did not propose them, or --epsilon on the rows of the release that did.
    """
    show(vm.confirm(result, data, **spec.keywords()), output, data)


class ApplySpec(RecommendOption, SharesOption, MeterOptions, ReadOptions):
    """The options of every kind's `apply`, of which a result takes those for its own data."""

    person: str | None = option(None, "COL", "For sequences: whose event it is.")


@command(
    """
    veilmine apply rules.json patients.csv -o matches.csv
    veilmine apply rules.json baskets.txt --baskets --top 10
    veilmine apply shapes.json march.csv -o days.parquet
    """,
    common="top shares baskets series_id output",
)
def apply(
    result: Annotated[Path, Argument("RESULT", "The JSON that rules, shapes or sequences wrote.")],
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

"""`veilmine evaluate`."""

import typer

from veilmine._runtime import progress
from veilmine.api.specs import (
    EvaluateSpec,
)
from veilmine.cli.arguments import Data
from veilmine.cli.command import command
from veilmine.cli.output import emit
from veilmine.io.output.options import PlotOutput


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine evaluate table.csv --min-support 0.01,0.05 --plot scores.png
            veilmine evaluate table.csv --epsilon 1 --schema table.schema.json --target outcome
        """,
        common="min_support methods epsilon schema target output",
    )(evaluate)


def evaluate(data: Data, spec: EvaluateSpec, output: PlotOutput) -> None:
    """Measure how well each method finds the exact itemsets of your data.

    With --epsilon and --schema, rehearse a private release instead. That output is not private, so
    there is no ledger to charge.
    """
    from veilmine.api import evaluation
    from veilmine.itemsets.results.rehearsal import NOT_PRIVATE

    scores = evaluation.evaluate(data, **spec.keywords())
    if output.plot is not None:
        from veilmine.report.plots.evaluation import plot_evaluation

        plot_evaluation(scores, path=output.plot)
    readable = output.format == "table"
    table = scores._readable if readable else scores.to_arrow
    emit(output, table=table, document=scores.to_dict, heading=scores._heading())
    if spec.epsilon is not None and (not readable or output.output is not None):
        progress.note(NOT_PRIVATE)

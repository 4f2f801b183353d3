"""`veilmine evaluate`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer import Option

from veilmine._runtime import progress
from veilmine.cli.command import comma_separated, command
from veilmine.cli.options.learning import Learning
from veilmine.cli.options.reading import Data, Reading
from veilmine.cli.output import Output, emit
from veilmine.errors import InputError
from veilmine.itemsets.request import DEFAULT_WINDOW, METHODS

T = TypeVar("T")

_AS_IN_LEARN = "With --epsilon, as in learn."


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine evaluate table.csv --min-support 0.01,0.05 --plot scores.png
            veilmine evaluate table.csv --epsilon 1 --schema table.schema.json --target outcome
        """,
    )(evaluate)


def evaluate(
    data: Data,
    reading: Reading,
    learning: Learning,
    output: Output,
    min_support: Annotated[
        list[str] | None, Option(metavar="S,S", help="One or more. Default: three are chosen.")
    ] = None,
    method: Annotated[
        list[str] | None, Option(metavar="A,B", help=f"Default: {','.join(METHODS)}.")
    ] = None,
    window: Annotated[
        list[str] | None,
        Option(metavar="ROWS,ROWS", help=f"For moment, one or more. Default: {DEFAULT_WINDOW}."),
    ] = None,
    max_len: Annotated[int | None, Option(metavar="N", help="At most N items a set.")] = None,
    draws: Annotated[int | None, Option(metavar="N", help="For poet: candidates.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the scores, as .png, .svg or .pdf.")
    ] = None,
    epsilon: Annotated[
        float | None, Option(metavar="E", help="Rehearse a private release at this budget.")
    ] = None,
    delta: Annotated[float | None, Option(metavar="D", help=_AS_IN_LEARN)] = None,
    person: Annotated[str | None, Option(metavar="COL", help=_AS_IN_LEARN)] = None,
    max_rows: Annotated[int | None, Option(metavar="N", help=_AS_IN_LEARN)] = None,
    max_items: Annotated[int | None, Option(metavar="N", help=_AS_IN_LEARN)] = None,
    target: Annotated[
        str | None,
        Option(metavar="COLUMN|ITEM", help="With --epsilon: what the release and rules are for."),
    ] = None,
) -> None:
    """Measure how well each method finds the exact itemsets of your data.

    With --epsilon and --schema, rehearse a private release instead. That output is not private, so
    there is no ledger to charge.
    """
    from veilmine.api import evaluation
    from veilmine.itemsets.results.rehearsal import NOT_PRIVATE

    if plot is not None:
        from veilmine.report.evaluation_plots import plot_evaluation
        from veilmine.report.motif_plots import picture_format

        picture_format(plot)
    options: dict[str, Any] = {**reading.keywords(), **learning.keywords()}
    options["methods"] = comma_separated(method) or METHODS
    scores = evaluation.evaluate(
        data,
        min_support=_numbers("--min-support", min_support, float),
        windows=_numbers("--window", window, int) or [DEFAULT_WINDOW],
        max_len=max_len,
        draws=draws,
        epsilon=epsilon,
        delta=delta,
        person=person,
        max_rows=max_rows,
        max_items=max_items,
        target=target,
        **options,
    )
    if plot is not None:
        plot_evaluation(scores, path=plot)
    readable = output.format == "table"
    table = scores._readable if readable else scores.to_arrow
    emit(output, table=table, document=scores.to_dict, heading=scores._heading())
    if epsilon is not None and (not readable or output.output is not None):
        progress.note(NOT_PRIVATE)


def _numbers(option: str, given: list[str] | None, kind: Callable[[str], T]) -> list[T]:
    try:
        return [kind(text) for text in comma_separated(given)]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        listed = ",".join(given or ())
        raise InputError(f"{option} takes {wanted} with commas between, not {listed!r}.") from None

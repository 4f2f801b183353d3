"""`veilmine shapes`: typical and unusual windows."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import typer

from veilmine.api.specs import (
    ShapeSpec,
)
from veilmine.cli.arguments import Data
from veilmine.cli.command import command
from veilmine.cli.output import Output, check_spared, emit
from veilmine.errors import InputError
from veilmine.spec import option

if TYPE_CHECKING:
    from veilmine.series.shapes.results import ShapeRows, Shapes


class ShapeOutput(Output):
    """Which rows of the result go where."""

    extra_formats = ("html",)

    occurrences: bool = option(False, "", "List each window that has a shape, with its number.")
    unusual: bool = option(False, "", "List all unusual windows.")
    curves: bool = option(False, "", "List the shapes' curves and bands, a row for each reading.")
    plot: Path | None = option(
        None, "FILE", "Draw the shapes, as .png, .svg or .pdf.", lambda _, path: Path(path)
    )

    def _check(self) -> None:
        if self.plot is not None:
            from veilmine.report.plots.pictures import picture_format

            picture_format(self.plot)
        if self.occurrences + self.unusual + self.curves > 1:
            raise InputError("Give only one of --occurrences, --unusual and --curves.")

    @property
    def rows(self) -> "ShapeRows":
        if self.occurrences:
            return "occurrences"
        return "unusual" if self.unusual else "curves" if self.curves else "patterns"

    def check(self, epsilon: float | None) -> None:
        """Refuse, before any budget is spent, what a private run could not deliver."""
        if (self.occurrences or self.unusual) and epsilon is not None:
            raise InputError(f"A private result lists no windows. Leave out --{self.rows}.")

    def show(self, found: "Shapes", source: object = None) -> None:
        """A page is named after the `source`: the paths that were read, or a shared data set."""

        def write_page(file: BinaryIO) -> None:
            from veilmine.report.document import data_name
            from veilmine.report.series.shape_page import shape_page

            file.write(shape_page(found, data_name(source, private=bool(found.guarantee))))

        if self.plot is not None:
            from veilmine.report.plots.shapes import plot_shapes

            plot_shapes(found, path=self.plot)
        emit(
            self,
            table=lambda: found.to_arrow(rows=self.rows),
            document=found.to_dict,
            text=(lambda: str(found)) if self.rows == "patterns" else None,
            extras={"html": write_page},
        )


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine shapes load.csv --window 1d
            veilmine shapes meters.csv --window 1d --series-id meter --top 5 --curves -o days.csv
            veilmine shapes meters.csv --window 1d --series-id id --epsilon 1 --privacy-unit series
        """,
        common="window series_id top epsilon plot output",
    )(shapes)


def shapes(data: Data, spec: ShapeSpec, result: ShapeOutput) -> None:
    """Find the typical days, weeks or beats of time series, and the unusual ones."""
    from veilmine.api.shapes import find_shapes

    check_spared(spec.ledger, result.output, result.plot)
    result.check(spec.epsilon)
    result.show(find_shapes(data, **spec.keywords()), data)

"""`veilmine motifs`: the shapes that recur."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import typer

from veilmine.api.specs import (
    MotifSpec,
)
from veilmine.cli.arguments import Data
from veilmine.cli.command import command
from veilmine.cli.output import Output, check_spared, emit
from veilmine.errors import InputError
from veilmine.spec import option

if TYPE_CHECKING:
    from veilmine.series.motifs.results import Motifs, TableRows


class MotifOutput(Output):
    """Where the result and its picture go."""

    extra_formats = ("html",)

    occurrences: bool = option(False, "", "List the occurrences instead of the patterns.")
    plot: Path | None = option(
        None, "FILE", "Draw the patterns, as .png, .svg or .pdf.", lambda _, path: Path(path)
    )

    def _check(self) -> None:
        if self.plot is not None:
            from veilmine.report.plots.pictures import picture_format

            picture_format(self.plot)

    def check(self, epsilon: float | None) -> None:
        """Refuse, before any budget is spent, what a private run could not deliver."""
        if self.occurrences and epsilon is not None:
            raise InputError("A private result has no occurrences. Leave out --occurrences.")

    def show(self, found: "Motifs", source: object = None) -> None:
        """A page is named after the `source`: the paths that were read, or a shared data set."""

        def write_page(file: BinaryIO) -> None:
            from veilmine.report.document import data_name
            from veilmine.report.series.motif_page import motif_page

            file.write(motif_page(found, data_name(source, private=bool(found.guarantee))))

        if self.plot is not None:
            from veilmine.report.plots.motifs import plot_motifs

            plot_motifs(found, path=self.plot)
        listed: TableRows = "tradeoff" if found.tradeoff else "patterns"
        emit(
            self,
            table=lambda: found.to_arrow(rows="occurrences" if self.occurrences else listed),
            document=found.to_dict,
            text=None if self.occurrences else lambda: str(found),
            extras={"html": write_page},
        )


def register(app: typer.Typer) -> None:
    command(
        app,
        example="""
            veilmine motifs meter.csv --window 1d --word 6 --series-id meter --plot days.png
            veilmine motifs readings.txt --window 100 --word 5 --step 1 --normalize window
            veilmine motifs load.csv --window 1d --word 4 --normalize window --epsilon 1
        """,
        common="window word series_id top epsilon plot output",
    )(motifs)


def motifs(data: Data, spec: MotifSpec, result: MotifOutput) -> None:
    """Find the shapes that recur in time series."""
    from veilmine.api.motifs import find_motifs

    check_spared(spec.ledger, result.output, result.plot)
    result.check(spec.epsilon)
    result.show(find_motifs(data, **spec.keywords()), data)

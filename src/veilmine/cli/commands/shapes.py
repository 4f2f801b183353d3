"""`veilmine shapes`: typical and unusual windows."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer
from typer import Option

from veilmine.cli.command import command
from veilmine.cli.options.learning import Scheduler
from veilmine.cli.options.privacy import Privacy, check_spared
from veilmine.cli.options.reading import Data, FileReading
from veilmine.cli.options.series import (
    Offset,
    PageOutput,
    SearchOptions,
    SeriesColumns,
    Step,
    Window,
)
from veilmine.cli.output import emit
from veilmine.errors import InputError

if TYPE_CHECKING:
    from veilmine.series.shapes.results import ShapeRows, Shapes


@dataclass(frozen=True, kw_only=True)
class ShapeOptions(SearchOptions):
    """What to search for."""

    window: Window = None
    top: Annotated[
        int | None, Option(metavar="K", help="How many shapes to find. Default: chosen.")
    ] = None
    step: Step = None
    offset: Offset = 0
    normalize: Annotated[
        str, Option(metavar="window|series|global", help="Whose mean and deviation to use.")
    ] = "window"
    bounds: Annotated[
        str | None, Option(metavar="LO,HI", help="The public range of the readings.")
    ] = None
    max_windows: Annotated[
        int | None, Option(metavar="N", help="Use only the first N windows of each series.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class ShapePrivacy(Privacy):
    """A budget, and what it protects."""

    privacy_unit: Annotated[
        str | None, Option(metavar="window|series", help="What --epsilon hides. Default: window.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class ShapeOutput:
    """Which rows of the result go where."""

    output: PageOutput
    occurrences: Annotated[
        bool, Option("--occurrences", help="List each window that has a shape, with its number.")
    ] = False
    unusual: Annotated[bool, Option("--unusual", help="List all unusual windows.")] = False
    curves: Annotated[
        bool, Option("--curves", help="List the shapes' curves and bands, a row for each reading.")
    ] = False
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the shapes, as .png, .svg or .pdf.")
    ] = None

    def __post_init__(self) -> None:
        if self.plot is not None:
            from veilmine.report.motif_plots import picture_format

            picture_format(self.plot)
        if self.occurrences + self.unusual + self.curves > 1:
            raise InputError("Give only one of --occurrences, --unusual and --curves.")

    @property
    def rows(self) -> "ShapeRows":
        if self.occurrences:
            return "occurrences"
        return "unusual" if self.unusual else "curves" if self.curves else "patterns"

    def check(self, privacy: Privacy) -> None:
        """Refuse, before any budget is spent, what a private run could not deliver."""
        check_spared(privacy.ledger, self.output.output, self.plot)
        if (self.occurrences or self.unusual) and privacy.epsilon is not None:
            raise InputError(f"A private result lists no windows. Leave out --{self.rows}.")

    def show(self, found: "Shapes", source: object = None) -> None:
        """A page is named after the `source`: the paths that were read, or a shared data set."""

        def write_page(file: BinaryIO) -> None:
            from veilmine.report.document import data_name
            from veilmine.report.series.shape_page import shape_page

            file.write(shape_page(found, data_name(source, private=bool(found.guarantee))))

        if self.plot is not None:
            from veilmine.report.shapes.plots import plot_shapes

            plot_shapes(found, path=self.plot)
        emit(
            self.output,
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
    )(shapes)


def shapes(
    data: Data,
    search: ShapeOptions,
    columns: SeriesColumns,
    reading: FileReading,
    privacy: ShapePrivacy,
    result: ShapeOutput,
    scheduler: Scheduler = None,
) -> None:
    """Find the typical days, weeks or beats of time series, and the unusual ones."""
    from veilmine.api.shapes import find_shapes

    result.check(privacy)
    keywords = {**search.keywords(), **columns.keywords(), **reading.keywords(), **asdict(privacy)}
    result.show(find_shapes(data, scheduler=scheduler, **keywords), data)

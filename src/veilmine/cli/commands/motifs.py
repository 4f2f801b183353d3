"""`veilmine motifs`, and the option groups that every motif command shares."""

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
    from veilmine.series.motifs.results import Motifs, TableRows
    from veilmine.series.parameters import MotifParameters


@dataclass(frozen=True, kw_only=True)
class MotifOptions(SearchOptions):
    """What to search for."""

    window: Window = None
    word: Annotated[
        int | None, Option(metavar="W", help="Letters a window: each is a segment's mean.")
    ] = None
    alphabet: Annotated[
        int | None, Option(metavar="N", help="Levels that a letter can take. Default: 4.")
    ] = None
    radius: Annotated[
        float, Option(metavar="R", help="Words nearer than this add to each other's density.")
    ] = 1.0
    kernel: Annotated[
        str, Option(metavar="NAME", help="Of the density: triangle, epanechnikov or uniform.")
    ] = "triangle"
    top: Annotated[int, Option(metavar="K", help="The most patterns to list.")] = 5
    min_count: Annotated[int, Option(metavar="N", help="The fewest windows in a pattern.")] = 2
    step: Step = None
    offset: Offset = 0
    normalize: Annotated[
        str, Option(metavar="global|series|window", help="Whose mean and deviation to use.")
    ] = "global"
    center: Annotated[
        float | None, Option(metavar="X", help="A public mean, instead of the data's.")
    ] = None
    scale: Annotated[
        float | None, Option(metavar="Y", help="A public deviation, instead of the data's.")
    ] = None
    bounds: Annotated[
        str | None, Option(metavar="LO,HI", help="The public range, for the privacy level.")
    ] = None
    max_windows: Annotated[
        int | None, Option(metavar="N", help="Count only the first N windows of each series.")
    ] = None

    def parameters(self) -> "MotifParameters":
        """For commands that have no data at hand to suggest a window from."""
        from veilmine.series.parameters import MotifParameters

        if self.window is None or self.word is None:
            raise InputError("Give --window and --word, such as --window 1d --word 6.")
        return MotifParameters(**self.keywords())


@dataclass(frozen=True, kw_only=True)
class MotifPrivacy(Privacy):
    """A budget, and what it protects."""

    privacy_unit: Annotated[
        str | None,
        Option(
            metavar="window|series",
            help="What --epsilon hides. Default: window. A series is cut to --max-windows.",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class MotifOutput:
    """Where the result and its picture go."""

    output: PageOutput
    occurrences: Annotated[
        bool, Option("--occurrences", help="List the occurrences instead of the patterns.")
    ] = False
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the patterns, as .png, .svg or .pdf.")
    ] = None

    def __post_init__(self) -> None:
        if self.plot is not None:
            from veilmine.report.motif_plots import picture_format

            picture_format(self.plot)

    def check(self, privacy: Privacy) -> None:
        """Refuse, before any budget is spent, what a private run could not deliver."""
        check_spared(privacy.ledger, self.output.output, self.plot)
        if self.occurrences and privacy.epsilon is not None:
            raise InputError("A private result has no occurrences. Leave out --occurrences.")

    def show(self, found: "Motifs", source: object = None) -> None:
        """A page is named after the `source`: the paths that were read, or a shared data set."""

        def write_page(file: BinaryIO) -> None:
            from veilmine.report.document import data_name
            from veilmine.report.series.motif_page import motif_page

            file.write(motif_page(found, data_name(source, private=bool(found.guarantee))))

        if self.plot is not None:
            from veilmine.report.motif_plots import plot_motifs

            plot_motifs(found, path=self.plot)
        listed: TableRows = "tradeoff" if found.tradeoff else "patterns"
        emit(
            self.output,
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
    )(motifs)


def motifs(
    data: Data,
    search: MotifOptions,
    columns: SeriesColumns,
    reading: FileReading,
    privacy: MotifPrivacy,
    result: MotifOutput,
    min_privacy: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Use the largest alphabet with at least this privacy level."),
    ] = None,
    tradeoff: Annotated[
        bool, Option("--tradeoff", help="Show privacy level and information loss by alphabet size.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Find the shapes that recur in time series."""
    from veilmine.api.motifs import find_motifs

    result.check(privacy)
    keywords = {**search.keywords(), **columns.keywords(), **reading.keywords(), **asdict(privacy)}
    found = find_motifs(
        data, min_privacy=min_privacy, tradeoff=tradeoff, scheduler=scheduler, **keywords
    )
    result.show(found, data)
